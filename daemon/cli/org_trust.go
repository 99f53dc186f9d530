package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/wire"
)

func trustCommand(a *app) *cobra.Command {
	list := listCommand(a, client.TrustRules, "List the org's trust rules", "ID REPO REPO-ID STATUS FLEET WORKFLOW", trustRow)
	return console.Group("trust", "Let CI jobs in by their identity, with no stored secret",
		trustGitHubCommand(a), list, trustRevokeCommand(a))
}

func trustRow(r wire.TrustRule) []string {
	status := standing(r.RevokedAt, time.Time{})
	return []string{r.ID, r.Repo, strconv.FormatInt(r.RepoID, 10), status, cmp.Or(r.FleetID, "-"), cmp.Or(r.Workflow, "-")}
}

func trustGitHubCommand(a *app) *cobra.Command {
	var req wire.TrustRequest
	cmd := &cobra.Command{
		Use:   "github --repo OWNER/NAME --repo-id N",
		Short: "Trust a repository's GitHub Actions jobs",
		Long: `Let every job of a repository read that repository's records. With --fleet and
--workflow, that workflow's jobs may also enrol as hosts and sign for it.`,
		Example: "  countersign org trust github --repo acme/shop --repo-id 4711 --fleet ci \\\n" +
			"    --workflow acme/shop/.github/workflows/agent.yml@refs/heads/main",
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case req.Repo == "":
				return console.Usagef(cmd, "--repo is required")
			case req.RepoID <= 0:
				return console.Usagef(cmd, "--repo-id is required; `gh api repos/OWNER/NAME --jq .id` prints it")
			case (req.FleetID == "") != (req.Workflow == ""), cmd.Flag("workflow").Changed && req.Workflow == "":
				return console.Usagef(cmd, "--fleet and --workflow go together, and neither may be empty")
			}
			admin, err := a.host.Admin()
			if err != nil {
				return err
			}
			rule, err := admin.CreateTrust(cmd.Context(), req)
			if err != nil {
				return err
			}
			text := escape.Line(fmt.Sprintf("Rule %s: jobs of %s may read its records", rule.ID, rule.Repo))
			if rule.Workflow != "" {
				text += "\n" + escape.Line(fmt.Sprintf("Jobs of %s may enrol in fleet %s", rule.Workflow, rule.FleetID))
			}
			if _, ref, named := strings.Cut(rule.Workflow, "@refs/"); named {
				a.Notef("whoever can push to refs/%s can sign for this repository, so protect it", ref)
			}
			return a.Report(rule, text)
		},
	}
	cmd.Flags().StringVar(&req.Repo, "repo", "", "the repository, as `OWNER/NAME`")
	cmd.Flags().Int64Var(&req.RepoID, "repo-id", 0, "the number `N` that GitHub gave it, which no other repository can take")
	cmd.Flags().StringVar(&req.FleetID, "fleet", "", "the `ID` of the fleet in which the workflow's jobs enrol")
	cmd.Flags().StringVar(&req.Workflow, "workflow", "", "the workflow whose jobs may enrol, as `OWNER/REPO/PATH@REF`")
	return cmd
}
