package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/anchor"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/outbox"
	"github.com/countersign/countersign/daemon/witness"
)

type syncResult struct {
	tally    `json:",inline"`
	Jobs     []outbox.Outcome    `json:"jobs"`
	Witness  witnessed           `json:"witness"`
	Accepted *witness.Acceptance `json:"accepted,omitzero"`
}

func syncCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sync [JOB...]",
		Short: "Send what is spooled, and check the control plane's chain",
		Long: `Send the spooled records, oldest first, and anchor the audit log. Then demand
proof that the chain extends the checkpoint that this host holds, and includes
each record that was acknowledged. Proven jobs are removed 30 days after
delivery. A job that is named is sent again from the copy in its folder.`,
	}
	accept := cmd.Flags().Bool("accept-fork", false, "after a restore from backup: take the chain as it is, and post again what it lost")
	saveTo := cmd.Flags().String("save-checkpoint", "", "write the checkpoint that this host holds to `FILE`")
	cmd.RunE = func(cmd *cobra.Command, jobIDs []string) error {
		if cmd.Flag("save-checkpoint").Changed && *saveTo == "" {
			return usagef(cmd, "--save-checkpoint is empty")
		}
		h, err := home.Locate()
		if err != nil {
			return err
		}
		box, err := a.openOutbox(cmd.Context())
		if err != nil {
			return err
		}
		err = a.sync(cmd.Context(), h, box, jobIDs, *accept)
		if *saveTo != "" {
			err = errors.Join(err, saveHeldCheckpoint(h, box.Enrolment.OrgID, *saveTo))
		}
		return err
	}
	return cmd
}

func (a *app) sync(ctx context.Context, h home.Home, box *outbox.Outbox, jobIDs []string, accept bool) (err error) {
	a.spoolAbandoned(box)
	for _, id := range jobIDs {
		if err := box.Resend(id); err != nil {
			return err
		}
	}
	var result syncResult
	if accept {
		if result.Accepted, err = a.acceptFork(ctx, h); err != nil {
			return err
		}
	}
	outcomes, stopped := box.Deliver(ctx)
	a.noteStuck(outcomes)
	t := tallyOf(outcomes)
	result.tally, result.Jobs = t, outcomes

	var checked error
	if stopped == nil || turnedAway(stopped) {
		result.Witness, checked = a.witnessRound(ctx, h, box)
	} else if checked = standingAlarm(h); checked != nil { // a server that is down isn't asked again
		result.Witness = witnessedOf(witness.Report{}, checked)
	} else {
		result.Witness.State = witnessUnchecked
	}
	if _, err := box.Prune(time.Now()); err != nil {
		a.notef("can't remove old jobs: %v", err)
	}
	text := fmt.Sprintf("Delivered %s; %d left in the spool.\n%s", count(t.Delivered, "record"), t.Spooled+t.Stuck, result.Witness)
	err = a.report(result, strings.TrimSpace(text))
	switch {
	case t.Spooled > 0 || t.Stuck > 0 && box.Enrolment.Ephemeral:
		err = errors.New(undelivered(outcomes, stopped))
	case stopped != nil:
		err = stopped
	case t.Stuck > 0 && checked == nil:
		err = failed(nil)
	}
	if stopped != nil && exitCode(checked) != exitFailed { // the same cause
		return err
	}
	return errors.Join(err, checked)
}

func (a *app) acceptFork(ctx context.Context, h home.Home) (*witness.Acceptance, error) {
	done, err := witness.Accept(ctx, h)
	if err != nil {
		return nil, loud(err)
	}
	if done.Alarm == nil {
		a.notef("the control plane passes this host's check, so there is nothing to accept")
		return nil, nil
	}
	a.notef("accepted the chain as it is now (%s), and spooled %s again; the evidence stays in %s",
		done.Alarm.Kind, count(len(done.Resent), "record"), done.Alarm.Evidence)
	if len(done.SetAside) > 0 {
		a.notef("moved %s of this host's earlier identity to %s; `countersign attest FILE` signs one again under the new key",
			count(len(done.SetAside), "record"), done.Folder)
	}
	if len(done.Unreadable) > 0 {
		a.notef("these jobs can't be checked or posted again, since their attestations are damaged or gone: %s", strings.Join(done.Unreadable, ", "))
	}
	return &done, anchor.Forget(h)
}

func saveHeldCheckpoint(h home.Home, org, path string) error {
	state, err := witness.Read(h, org)
	if err == nil && state.Held == nil {
		err = errors.New("this host holds no checkpoint")
	}
	if err == nil {
		err = os.WriteFile(path, []byte(state.Note), 0o600)
	}
	if err != nil {
		return fmt.Errorf("--save-checkpoint: %w", err)
	}
	return nil
}
