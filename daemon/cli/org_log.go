package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func orgLogCommand(a *app) *cobra.Command {
	var runners bool
	var limit int
	cmd := &cobra.Command{
		Use: "log", Short: "List the org's admin actions, newest first", Args: console.Takes(),
		Long: `List the org's admin actions, newest first, as the control plane reports them.
To check them, run countersign export and countersign verify.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 {
				return console.Usagef(cmd, "-n must be 1 or more")
			}
			admin, err := a.host.Admin()
			if err != nil {
				return err
			}
			filter := client.Filter{Admin: "actions", Limit: min(limit, wire.MaxLimit-1) + 1}
			if runners {
				filter.Admin = "runners"
			}
			links, t := []jsontext.Value{}, newTable("SEQ AT ACTION SUBJECT DOUBTS BY")
			for text, err := range admin.API.List(cmd.Context(), filter) {
				if err != nil {
					return err
				}
				if len(links) == limit {
					a.Notef("there are older ones; raise -n to see them")
					break
				}
				var link record.Admin
				if err := json.Unmarshal(text, &link); err != nil {
					return fmt.Errorf("the control plane sent a link that can't be read: %w", err)
				}
				links = append(links, text)
				t.add(linkRow(link)...)
			}
			return a.Report(links, t.String())
		},
	}
	cmd.Flags().BoolVar(&runners, "runners", false, "list the enrolments of ephemeral hosts, which are otherwise left out")
	cmd.Flags().IntVarP(&limit, "number", "n", 50, "list at most `N` actions")
	return cmd
}

func linkRow(link record.Admin) []string {
	var extent *wire.Revocation
	if r, ok := link.Revocation.Get(); ok {
		extent = &wire.Revocation{Retired: r.Retired.Or(false), FromSeq: r.FromSeq.Or(0)}
	}
	subject := cmp.Or(link.Token.Or(record.Token{}).ID, link.Invite.Or(record.Invite{}).ID,
		link.Host.Or(record.Enrolment{}).DaemonID, link.Trust.Or(record.TrustRule{}).ID, "-")
	by := strings.Join(strings.Fields(link.By.Kind+" "+link.By.ID.Or("")+" "+link.By.Name.Or("")), " ")
	return []string{strconv.FormatInt(link.Seq, 10), link.At.String(), link.Action, subject, doubtCell(extent), by}
}
