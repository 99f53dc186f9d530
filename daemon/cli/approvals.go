package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/state"
)

func approvalsCommand(a *app) *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the commands that wait for an answer", Args: console.Takes(),
		RunE: inHome(func(_ *cobra.Command, h state.Home) error {
			waiting, err := approval.Open(h).List()
			if err != nil {
				return err
			}
			return reportTable(a, waiting, "ID LEFT ASKER FOLDER COMMAND", func(p approval.Pending) []string {
				return []string{p.ID, time.Until(p.ExpiresAt).Round(time.Second).String(), p.Asker, cmp.Or(p.Dir, "-"), p.Command}
			})
		}),
	}
	return console.Group("approvals", "Answer requests to run a command", list,
		answerCommand(a, "approve", "Let a waiting command run, this once", "Approved", true),
		answerCommand(a, "deny", "Refuse a waiting command", "Denied", false))
}

func answerCommand(a *app, verb, short, done string, approve bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ID", Short: short, Args: console.Takes("ID"),
		RunE: inHome(func(cmd *cobra.Command, h state.Home) error {
			p, err := approval.Open(h).Decide(operator(), cmd.Flags().Arg(0), approve)
			if errors.Is(err, approval.ErrNotPending) {
				return fmt.Errorf("%w; see `countersign approvals list`", err)
			}
			if err != nil {
				return err
			}
			return a.Report(struct {
				approval.Pending
				Approved bool `json:"approved"`
			}{p, approve}, escape.Line(done+" "+p.ID+": "+p.Command))
		}),
	}
}
