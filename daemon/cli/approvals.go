package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
)

func approvalsCommand(a *app) *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the commands that wait for an answer", Args: console.Takes(),
		RunE: a.onHost(func(_ *cobra.Command, _ []string) error {
			waiting, err := a.host.Approvals().List()
			if err != nil {
				return err
			}
			t := newTable("ID LEFT ASKER FOLDER COMMAND")
			for _, p := range waiting {
				t.add(p.ID, time.Until(p.ExpiresAt).Round(time.Second).String(), p.Asker, cmp.Or(p.Dir, "-"), p.Command)
			}
			return a.Report(waiting, t.String())
		}),
	}
	return console.Group("approvals", "Answer requests to run a command", list,
		answerCommand(a, "approve", "Let a waiting command run, this once", "Approved", true),
		answerCommand(a, "deny", "Refuse a waiting command", "Denied", false))
}

func answerCommand(a *app, verb, short, done string, approve bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: console.Takes("ID"),
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			p, err := a.host.Approvals().Decide(operator(), cmd.Flags().Arg(0), approve)
			if err != nil {
				return err
			}
			return a.Report(struct {
				host.PendingApproval `json:",inline"`
				Approved             bool `json:"approved"`
			}{p, approve}, escape.Line(done+" "+p.ID+": "+p.Command))
		}),
	}
}
