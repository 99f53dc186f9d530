package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/outbox"
)

func syncCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "sync [JOB...]",
		Short: "Send what is spooled",
		Long: `Send the spooled records, oldest first, and remove jobs that were delivered over
30 days ago. A job that is named is sent again from the copy in its folder.`,
		RunE: func(cmd *cobra.Command, jobIDs []string) error {
			box, err := a.openOutbox(cmd.Context())
			if err != nil {
				return err
			}
			a.spoolAbandoned(box)
			for _, id := range jobIDs {
				if err := box.Resend(id); err != nil {
					return err
				}
			}
			outcomes, stopped := box.Deliver(cmd.Context())
			if _, err := box.Prune(time.Now()); err != nil {
				a.notef("can't remove old jobs: %v", err)
			}
			return a.reportSync(box, outcomes, stopped)
		},
	}
}

func (a *app) reportSync(box *outbox.Outbox, outcomes []outbox.Outcome, stopped error) error {
	a.noteStuck(outcomes)
	t := tallyOf(outcomes)
	text := fmt.Sprintf("Delivered %s; %d left in the spool.", count(t.Delivered, "record"), t.Spooled+t.Stuck)
	err := a.report(struct {
		tally `json:",inline"`
		Jobs  []outbox.Outcome `json:"jobs"`
	}{t, outcomes}, text)
	switch {
	case t.Spooled > 0 || t.Stuck > 0 && box.Enrolment.Ephemeral:
		return errors.New(undelivered(outcomes, stopped))
	case stopped != nil:
		return stopped
	case t.Stuck > 0:
		return failed(nil)
	}
	return err
}
