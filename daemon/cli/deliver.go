package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/record"
)

// deliver sends the spool after the named jobs were put in it, and returns their
// outcomes in that order. It tells stderr of the rest of the spool and of all
// that stays behind. The error carries the exit code that delivery alone earns:
// none while the records are safe and will go later, 1 for a refused one, and 2
// for a host that is turned away or whose spool won't outlive it.
func (a *app) deliver(ctx context.Context, box *outbox.Outbox, jobIDs ...string) ([]outbox.Outcome, error) {
	all, stopped := box.Deliver(ctx, jobIDs...)
	byID := map[string]outbox.Outcome{}
	for _, outcome := range all {
		byID[outcome.JobID] = outcome
	}
	own := make([]outbox.Outcome, len(jobIDs))
	for i, id := range jobIDs {
		own[i] = byID[id]
	}
	if earlier := outbox.TallyOf(all).Delivered - outbox.TallyOf(own).Delivered; earlier > 0 {
		a.Notef("delivered %s from the spool", count(earlier, "other record"))
	}
	a.noteOutcomes(all)
	if err := outbox.TallyOf(all).Unsettled; err != nil {
		a.Notef("%v", unsettled(err))
	}
	a.witnessInPassing(ctx, box, stopped)

	t := outbox.TallyOf(own)
	switch {
	case t.Delivered == len(own):
		return own, nil
	case box.Enrolment.Ephemeral:
		return own, fmt.Errorf("%s\nThis host is ephemeral, so what is undelivered is lost with it; run `countersign sync` before it goes", undelivered(own, stopped))
	case t.Spooled > 0 && client.TurnedAway(stopped):
		return own, errors.New(undelivered(own, stopped))
	case t.Spooled > 0:
		a.Notef("%s\nThe next run, attest or sync sends what is spooled", undelivered(own, stopped))
	}
	if t.Stuck > 0 {
		return own, console.Failed(nil)
	}
	return own, nil
}

// store spools the record of a job that this process ran. If the disk won't take
// it, it is delivered from memory, and failing that it is printed.
func (a *app) store(ctx context.Context, box *outbox.Outbox, r record.Record) (attest.Signed, error) {
	signed, unstored := box.Put(r)
	if unstored == nil || errors.Is(unstored, outbox.ErrConflict) {
		return signed, unstored
	}
	signed, err := box.Sign(r)
	if err == nil {
		err = box.Carry(signed.Bytes)
	}
	if err != nil {
		return signed, err
	}
	a.Notef("job %s: %v", r.JobID, unstored)
	if outbox.IsSpooled(box.Home, r.JobID) {
		return signed, nil
	}
	outcomes, _ := box.Deliver(context.WithoutCancel(ctx), r.JobID) // each outcome has its reason
	own := outcomes[slices.IndexFunc(outcomes, func(o outbox.Outcome) bool { return o.JobID == r.JobID })]
	if own.Delivered() {
		return signed, nil
	}
	_, _ = fmt.Fprintf(a.Stderr, "%s\n", escape.JSON(signed.Bytes))
	return signed, fmt.Errorf("the record of job %s can be neither stored nor delivered: %s\n"+
		"The line above is its only copy. Save it as %s, then run `countersign sync`; without it the job is recorded as interrupted", r.JobID, own.Reason, own.Path)
}

// sendSpool delivers for a caller that needs only to know whether the spool is now empty, or why not.
func (a *app) sendSpool(ctx context.Context, box *outbox.Outbox) error {
	outcomes, stopped := box.Deliver(ctx)
	t := outbox.TallyOf(outcomes)
	if t.Delivered > 0 {
		a.Notef("delivered %s from the spool", count(t.Delivered, "record"))
	}
	switch {
	case t.Delivered < len(outcomes):
		return errors.New(undelivered(outcomes, stopped))
	case t.Unsettled != nil:
		return unsettled(t.Unsettled)
	}
	return stopped
}

func undelivered(outcomes []outbox.Outcome, stopped error) string {
	n, reason := 0, ""
	for _, outcome := range outcomes {
		if !outcome.Delivered() {
			n++
			if reason == "" || outcome.State == outbox.Spooled {
				reason = outcome.Reason
			}
		}
	}
	if stopped != nil {
		reason = stopped.Error()
	}
	return fmt.Sprintf("%s signed and spooled, not delivered: %s", count(n, "record"), reason)
}

func unsettled(err error) error {
	return fmt.Errorf("the control plane has the records, but this host can't note that, so it will send those in the spool again, which is harmless: %w", err)
}

// noteOutcomes tells of each entry that was mended or is stuck.
func (a *app) noteOutcomes(outcomes []outbox.Outcome) {
	const most = 20
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outbox.Outcome) bool { return !o.Stuck() && o.Mended == "" })
	for _, o := range outcomes[:min(len(outcomes), most)] {
		giveUp := "`countersign sync --set-aside " + o.JobID + "` gives up on it"
		switch {
		case o.Taken:
			a.Notef("job %s was refused: %s\nIt is kept in %s. `countersign sync --refile %[1]s` records it under a new id, and %[4]s", o.JobID, o.Reason, o.Path, giveUp)
		case o.State == outbox.Refused:
			a.Notef("job %s was refused: %s\nIt is kept in %s and offered again each time; %s", o.JobID, o.Reason, o.Path, giveUp)
		case o.State == outbox.Damaged:
			a.Notef("%s\nThe job's folder has no sound copy. Restore the file or its permissions; failing that, %s", o.Reason, giveUp)
		default:
			a.Notef("job %s: %s", o.JobID, o.Mended)
		}
	}
	if len(outcomes) > most {
		a.Notef("and %d more; `countersign sync --json` lists what is left", len(outcomes)-most)
	}
}

// outcomeLine describes an outcome in one line that starts with the job's id.
func outcomeLine(o outbox.Outcome) string {
	if o.State == outbox.Sealed {
		return escape.Line(fmt.Sprintf("%s sealed seq %d %s", o.JobID, o.Seq, o.RecordHash))
	}
	return escape.Line(o.JobID + " " + string(o.State))
}
