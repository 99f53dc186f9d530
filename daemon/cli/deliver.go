package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/harmless"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/outbox"
	"github.com/countersign/countersign/shared/wire"
)

// deliver sends the spool after the named jobs were put in it, and returns their
// outcomes in that order. It tells stderr of the rest of the spool and of all
// that stays behind. The error carries the exit code that delivery alone earns:
// none while the records are safe and will go later, 1 for a refused one, and 2
// for a host that is turned away or whose spool won't outlive it.
func (a *app) deliver(ctx context.Context, box *outbox.Outbox, jobIDs ...string) ([]outbox.Outcome, error) {
	all, stopped := box.Deliver(ctx, jobIDs...)
	if err := box.PruneDaily(time.Now()); err != nil {
		a.notef("can't remove old jobs: %v", err)
	}
	byID := map[string]outbox.Outcome{}
	for _, outcome := range all {
		byID[outcome.JobID] = outcome
	}
	own := make([]outbox.Outcome, len(jobIDs))
	for i, id := range jobIDs {
		own[i] = byID[id]
	}
	if earlier := tallyOf(all).Delivered - tallyOf(own).Delivered; earlier > 0 {
		a.notef("delivered %s from the spool", count(earlier, "other record"))
	}
	a.noteStuck(all)
	if h, err := home.Locate(); err == nil {
		if err := standingAlarm(h); err != nil {
			a.notef("%v", err)
		}
	}

	t := tallyOf(own)
	switch {
	case t.Delivered == len(own):
		return own, nil
	case box.Enrolment.Ephemeral:
		return own, fmt.Errorf("%s\nThis host is ephemeral, so what is undelivered is lost with it; run `countersign sync` before it goes", undelivered(own, stopped))
	case t.Spooled > 0 && turnedAway(stopped):
		return own, errors.New(undelivered(own, stopped))
	case t.Spooled > 0:
		a.notef("%s\nThe next run, attest or sync sends what is spooled", undelivered(own, stopped))
	}
	if t.Stuck > 0 {
		return own, failed(nil)
	}
	return own, nil
}

// turnedAway reports a refusal of the host itself, which waiting won't cure.
func turnedAway(err error) bool {
	problem, ok := errors.AsType[*wire.Problem](err)
	return ok && !client.Transient(problem.Status)
}

type tally struct {
	Delivered int `json:"delivered"`
	Spooled   int `json:"spooled"`
	Stuck     int `json:"stuck"`
}

func tallyOf(outcomes []outbox.Outcome) (t tally) {
	for _, outcome := range outcomes {
		switch {
		case outcome.Delivered():
			t.Delivered++
		case outcome.State == outbox.Spooled:
			t.Spooled++
		default:
			t.Stuck++
		}
	}
	return t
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

func (a *app) noteStuck(outcomes []outbox.Outcome) {
	const most = 20
	noted := 0
	for _, o := range outcomes {
		if o.State != outbox.Refused && o.State != outbox.Damaged {
			continue
		}
		if noted++; noted > most {
			a.notef("and %d more; `countersign sync --json` lists them", tallyOf(outcomes).Stuck-most)
			return
		}
		if o.State == outbox.Refused {
			a.notef("job %s was refused: %s\nIt is kept in %s and offered again each time; move that file away to give up", o.JobID, o.Reason, o.Path)
		} else {
			a.notef("%s\nIt is kept; `countersign sync %s` replaces it with the copy in the job's folder", o.Reason, o.JobID)
		}
	}
}

// outcomeLine describes an outcome in one line that starts with the job's id.
func outcomeLine(o outbox.Outcome) string {
	if o.State == outbox.Sealed {
		return harmless.Line(fmt.Sprintf("%s sealed seq %d %s", o.JobID, o.Seq, o.RecordHash))
	}
	return harmless.Line(o.JobID + " " + string(o.State))
}
