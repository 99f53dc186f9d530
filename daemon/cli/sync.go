package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/daemon/internal/witness/anchor"
)

type syncResult struct {
	outbox.Tally `json:",inline"`
	Jobs         []outbox.Outcome    `json:"jobs"`
	Witness      witnessed           `json:"witness"`
	Accepted     *witness.Acceptance `json:"accepted,omitzero"`
	// Refiled gives the new id of each job that --refile named.
	Refiled map[string]string `json:"refiled,omitzero"`
}

type syncFlags struct {
	acceptFork, refile, setAside bool
	saveTo                       string
}

func syncCommand(a *app) *cobra.Command {
	var f syncFlags
	cmd := &cobra.Command{
		Use:   "sync [JOB...]",
		Short: "Send the records that are waiting, and check the control plane",
		Long: `Send the records that wait in this host's spool, oldest first, and seal the
audit log's newest line in the org's chain. Then demand proof that the chain has
only grown since this host last looked, and holds each record that it acknowledged.

A JOB that is named is sent again, from the copy that the host keeps for 30 days.`,
		RunE: inHome(func(cmd *cobra.Command, h state.Home) error {
			jobIDs := cmd.Flags().Args()
			if (f.refile || f.setAside) && len(jobIDs) == 0 {
				return console.Usagef(cmd, "missing JOB; `countersign sync` names those that are stuck")
			}
			if err := a.checkSaveTo(cmd, f.saveTo); err != nil {
				return err
			}
			box, err := a.openOutbox(cmd.Context())
			if err != nil {
				return err
			}
			err = a.sync(cmd.Context(), box, jobIDs, f)
			if f.saveTo != "" {
				err = errors.Join(err, saveHeldCheckpoint(h, box.Enrolment.OrgID, f.saveTo))
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&f.acceptFork, "accept-fork", false, "after the control plane was restored from backup: take its chain as it is, and post again what it lost")
	cmd.Flags().BoolVar(&f.refile, "refile", false, "record each JOB under a new id, if it was refused because its id or idempotency key is taken")
	cmd.Flags().BoolVar(&f.setAside, "set-aside", false, "give up on each JOB that is refused or damaged, and keep its file under undelivered/")
	cmd.Flags().StringVar(&f.saveTo, "save-checkpoint", "", "write the checkpoint that this host holds to `FILE`")
	cmd.MarkFlagsMutuallyExclusive("refile", "set-aside")
	return cmd
}

func (a *app) sync(ctx context.Context, box *outbox.Outbox, jobIDs []string, f syncFlags) (err error) {
	h := box.Home
	a.spoolAbandoned(box)
	var result syncResult
	switch {
	case f.refile:
		result.Refiled, err = a.refile(ctx, box, jobIDs)
	case f.setAside:
		err = a.giveUp(ctx, box, jobIDs)
	default:
		for _, id := range jobIDs {
			err = errors.Join(err, box.Resend(id))
		}
	}
	if err == nil && f.acceptFork {
		result.Accepted, err = a.acceptFork(ctx, h)
	}
	if err != nil {
		return err
	}
	outcomes, stopped := box.Deliver(ctx)
	a.noteOutcomes(outcomes)
	t := outbox.TallyOf(outcomes)
	result.Tally, result.Jobs = t, outcomes

	var checked error
	if stopped == nil || client.TurnedAway(stopped) {
		result.Witness, checked = a.witnessRound(ctx, h, box)
	} else if checked = standingAlarm(h); checked != nil { // a server that is down isn't asked again
		result.Witness = witnessedOf(witness.Report{}, checked)
	} else {
		result.Witness.State = witnessUnchecked
	}
	left := slices.DeleteFunc(slices.Clone(outcomes), func(o outbox.Outcome) bool { return o.Delivered() && o.Unsettled == nil })
	text := fmt.Sprintf("Delivered %s; %d left in the spool.\n%s", count(t.Delivered, "record"), len(left), result.Witness)
	err = a.Report(result, strings.TrimSpace(text))
	switch {
	case t.Spooled > 0 || t.Stuck > 0 && box.Enrolment.Ephemeral:
		err = errors.New(undelivered(outcomes, stopped))
	case stopped != nil:
		err = stopped
	case t.Unsettled != nil:
		err = unsettled(t.Unsettled)
	case t.Stuck > 0 && checked == nil && err == nil:
		err = console.Failed(nil)
	}
	if (stopped != nil || t.Unsettled != nil) && console.ExitCode(checked) != console.ExitFailed { // the same cause
		return err
	}
	return errors.Join(err, checked)
}

func (a *app) acceptFork(ctx context.Context, h state.Home) (*witness.Acceptance, error) {
	done, err := witness.Accept(ctx, h)
	if err != nil {
		return nil, loud(err)
	}
	if done.Alarm == nil {
		a.Notef("the control plane passes this host's check, so there is nothing to accept")
		return nil, nil
	}
	a.Notef("accepted the chain as it is now (%s), and spooled %s again; the evidence stays in %s",
		done.Alarm.Kind, count(len(done.Resent), "record"), done.Alarm.Evidence)
	if len(done.SetAside) > 0 {
		a.Notef("moved %s of this host's earlier identity to %s; `countersign attest FILE` signs one again under the new key",
			count(len(done.SetAside), "record"), done.Folder)
	}
	if len(done.Unreadable) > 0 {
		a.Notef("these jobs can't be checked or posted again, since their attestations are damaged or gone: %s", strings.Join(done.Unreadable, ", "))
	}
	return &done, anchor.Forget(h)
}

func saveHeldCheckpoint(h state.Home, org, path string) error {
	state, err := witness.Read(h, org)
	if err == nil && state.Held == nil {
		err = errors.New("this host holds no checkpoint")
	}
	if err == nil {
		err = durable.WriteFile(path, []byte(state.Note))
	}
	if err != nil {
		return fmt.Errorf("--save-checkpoint: %w", err)
	}
	return nil
}
