package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/project"
	"github.com/countersign/countersign/daemon/internal/state"
)

func initCommand(a *app) *cobra.Command {
	var guard string
	var release project.Release
	cmd := &cobra.Command{
		Use:   "init [--guard CMD] [--gate FILE --archive URL]",
		Short: "Write the project file, so that run, test and check need no flags",
		Long: `Write .countersign.json5 at the top of this repository. The org, address and keys come
from this host's enrolment, or else from KIWI_API_URL and KIWI_TOKEN. An existing file keeps
its values and comments, and gets only what it lacks, or only --guard.

--gate also writes the merge gate's GitHub Actions workflows, adds their fleet to gate.fleets,
and sets gate.test to "head" unless it is set.
--json prints {file, created, written, org, api, keys, guard, guard_from, network}.`,
		Example: `  countersign init
  countersign init --guard 'npm ci && npm test'
  countersign init --gate countersign_1.2.3_gate.yml \
    --archive https://files.example.com/countersign_1.2.3_linux_amd64.tar.gz`,
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var given *string
			if cmd.Flag("guard").Changed {
				given = &guard
			}
			var gate *project.Release
			if cmd.Flag("gate").Changed || cmd.Flag("archive").Changed {
				if release.Workflow == "" || release.Archive == "" {
					return console.Usagef(cmd, "--gate and --archive go together, and neither may be empty")
				}
				gate = &release
			}
			result, err := a.host.Init(cmd.Context(), given, gate)
			if err != nil {
				return err
			}
			return a.Report(result, describeInit(result))
		},
	}
	cmd.Flags().StringVar(&guard, "guard", "", "the shell `CMD` that checks a job's result (default: found from the project's files)")
	cmd.Flags().StringVar(&release.Workflow, "gate", "", "set up the merge gate from this `FILE`, a release's countersign_VERSION_gate.yml")
	cmd.Flags().StringVar(&release.Archive, "archive", "", "the `URL` of that release's archive for linux/amd64")
	return cmd
}

func describeInit(r *host.InitResult) string {
	var text strings.Builder
	switch file := escape.Line(r.File); {
	case r.Created:
		fmt.Fprintf(&text, "Wrote %s\n", file)
	case len(r.Written) > 0:
		fmt.Fprintf(&text, "Set %s in %s\n", strings.Join(r.Written, ", "), file)
	default:
		fmt.Fprintf(&text, "%s needs no change\n", file)
	}
	if r.Org != "" && r.API != "" {
		fmt.Fprintf(&text, "  org    %s at %s, %s\n", escape.Line(r.Org), escape.Line(r.API), escape.Count(len(r.Keys), "key"))
	}
	fmt.Fprintf(&text, "  guard  %s", escape.Line(r.Guard))
	if len(r.GuardFrom) > 0 {
		fmt.Fprintf(&text, "\n         found from %s; `countersign init --guard CMD` sets another", escape.Line(strings.Join(r.GuardFrom, ", ")))
	}
	if slices.Contains(r.Written, "network") {
		fmt.Fprintf(&text, "\n  network %s", escape.Line(strings.Join(r.Network, ", ")))
		text.WriteString("\n         the build fetches from there; a job can also send data there, so take out what it can do without")
	}
	switch {
	case r.Gate != nil:
		text.WriteString(describeGateSetUp(r.Gate))
	case r.Created:
		fmt.Fprintf(&text, "\nNext, try the guard with `countersign test`. Then commit %s and have it merged.", state.ProjectFile)
	case len(r.Written) > 0:
		text.WriteString("\nNext, commit the change and have it merged. Until then, jobs go by the reviewed commit's copy if it has one.")
	}
	return text.String()
}

func describeGateSetUp(g *project.Gate) string {
	var text strings.Builder
	for _, file := range g.Written {
		fmt.Fprintf(&text, "\nWrote %s", file)
	}
	for _, file := range g.Kept {
		fmt.Fprintf(&text, "\nKept %s as it is", file)
	}
	fmt.Fprintf(&text, "\nNext:\n  1. Have an admin let the gate sign:\n       %s", g.Trust)
	fmt.Fprintf(&text, "\n  2. Commit these files and merge them into %s. The gate can run only once they are there.", g.Branch)
	fmt.Fprintf(&text, "\n  3. Protect %s: require the check \"countersign / gate\", and a code owner's review of .github/.", g.Branch)
	return text.String()
}
