package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// send sends the spool after the named jobs were put in it, witnesses the chain if that is due,
// and returns those jobs' outcomes in order. There is no error while their records are safe
// and will go later, nor for one that is stuck, which its outcome shows.
func (h *Host) send(ctx context.Context, to *outbox.Remote, jobIDs ...string) ([]outbox.Outcome, error) {
	all, stopped := h.outbox().Flush(ctx, to, jobIDs...)
	byID := map[string]outbox.Outcome{}
	for _, outcome := range all {
		byID[outcome.JobID] = outcome
	}
	own := make([]outbox.Outcome, len(jobIDs))
	for i, id := range jobIDs {
		own[i] = byID[id]
	}
	tally := outbox.TallyOf(own)
	if others := outbox.TallyOf(all).Delivered - tally.Delivered; others > 0 {
		h.Notef("delivered %s from the spool", escape.Count(others, "other record"))
	}
	h.noteOutcomes(all)
	if err := outbox.TallyOf(all).Unnoted; err != nil {
		h.Notef("%v", unnoted(err))
	}
	h.witnessIfDue(ctx, to, stopped)

	left := unsent(own, stopped)
	if left.Count > 0 {
		waiting, _ := h.outbox().Waiting()
		left.Count = max(left.Count, len(waiting))
	}
	switch {
	case left.Count == 0:
	case to.Host.Ephemeral:
		left.Ephemeral = true
		return own, left
	case tally.Spooled > 0 && client.TurnedAway(stopped):
		return own, left
	case tally.Spooled > 0:
		left.Retried = true
		h.Notef("%v", left)
	}
	return own, nil
}

// Flush recovers abandoned jobs and sends the spool. It reads the enrolment
// each time, since a host may enrol while its gateway runs.
func (h *Host) Flush(ctx context.Context) error {
	to, err := h.enrolledRemote()
	if to == nil || err != nil {
		return err
	}
	release := h.holdKey()
	h.Recover()
	release()
	return h.flush(ctx, to)
}

// flush returns why the spool is not empty now.
func (h *Host) flush(ctx context.Context, to *outbox.Remote) error {
	if waiting, err := h.outbox().Waiting(); err != nil || len(waiting) == 0 {
		return err
	}
	outcomes, stopped := h.outbox().Flush(ctx, to)
	tally := outbox.TallyOf(outcomes)
	if tally.Delivered > 0 {
		h.Notef("delivered %s from the spool", escape.Count(tally.Delivered, "record"))
	}
	switch {
	case tally.Delivered < len(outcomes):
		return unsent(outcomes, stopped)
	case tally.Unnoted != nil:
		return unnoted(tally.Unnoted)
	}
	return stopped
}

// drain sends all that the host has signed as e, which may be nil, and returns the jobs that are left and why.
func (h *Host) drain(ctx context.Context, e *state.Enrolment) (left []string, why string, err error) {
	h.Recover()
	running, err := h.journal().Jobs()
	if err != nil {
		return nil, "", err
	}
	if len(running) > 0 {
		return nil, "", fmt.Errorf("job %s is running, and a new identity couldn't deliver its record; enrol when it has ended", running[0])
	}
	why = "records are spooled, and the enrolment that could deliver them can't be read"
	if e != nil {
		to, err := outbox.Connect(e)
		if err != nil {
			return nil, "", err
		}
		why = "a record was spooled just now"
		if err := h.flush(ctx, to); err != nil {
			why = err.Error()
		}
	}
	left, err = h.outbox().Waiting()
	return left, why, err
}

func unsent(outcomes []outbox.Outcome, stopped error) *UnsentError {
	left := &UnsentError{}
	for _, outcome := range outcomes {
		if !outcome.Acknowledged() {
			left.Count++
			if left.Reason == "" || outcome.State == outbox.Spooled {
				left.Reason = outcome.Reason
			}
		}
	}
	if stopped != nil {
		left.Reason = stopped.Error()
	}
	return left
}

func unnoted(err error) error {
	return fmt.Errorf("the control plane has the records, but this host can't note that, "+
		"so it will send those in the spool again, which is harmless: %w", err)
}

// noteOutcomes tells of each entry that was repaired or is stuck.
func (h *Host) noteOutcomes(outcomes []outbox.Outcome) {
	const most = 20
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outbox.Outcome) bool { return !o.Stuck() && o.Repaired == "" })
	for _, o := range outcomes[:min(len(outcomes), most)] {
		if o.Stuck() {
			h.Notef("%v", &StuckError{o, o.State == outbox.Damaged})
		} else {
			h.Notef("job %s: %s", o.JobID, o.Repaired)
		}
	}
	if len(outcomes) > most {
		h.Notef("and %d more; `countersign sync --json` lists what is left", len(outcomes)-most)
	}
}

// IsSpooled reports whether a job's record has yet to be sent.
func (h *Host) IsSpooled(jobID string) bool { return h.Home.Dir != "" && h.outbox().IsSpooled(jobID) }

// readBack fetches a job's sealed record and verifies it. Failing to fetch it is no error, since it is in the chain.
func (h *Host) readBack(ctx context.Context, from *outbox.Remote, signed attest.Signed, result *RunResult) error {
	id := signed.Record.JobID
	stored, err := from.API.Record(ctx, id)
	if err != nil {
		h.Notef("the record is delivered, but can't be read back: %v\n`countersign show %s` prints its receipt", err, id)
		return nil
	}
	var verdict *verify.Verdict
	err = h.UnderPins(ctx, from.Host.Keys, func(keys keyset.Set) (err error) {
		verdict, err = verify.Record(stored, verify.Options{Keys: keys, Org: from.Host.OrgID, AllowUnsigned: len(keys) == 0})
		return err
	})
	if verify.RuleOf(err) != "" {
		return fmt.Errorf("the sealed record does not verify: %w", err)
	}
	if err != nil {
		return err
	}
	var ours, sealed record.Record
	err = errors.Join(json.Unmarshal(signed.Bytes, &ours), json.Unmarshal(stored, &sealed))
	same := err == nil && sealed.ExecSignature != nil && *sealed.ExecSignature == *ours.ExecSignature
	if !same || verdict.Format != verify.FormatCountersign {
		return client.WrongAnswerf("the server's record of job %s is not the one that this host signed", id)
	}
	result.Sealed, result.SealedHash = &sealed, verdict.LastHash
	return nil
}
