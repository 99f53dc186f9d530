package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/daemon/internal/witness/anchor"
)

// The values of witnessed.State.
const (
	witnessOK        = "ok"
	witnessFailed    = "failed"
	witnessUnsigned  = "unsigned"
	witnessUnchecked = "unchecked"
)

// witnessed is a check of the control plane, as sync reports it.
type witnessed struct {
	State          string `json:"state"`
	witness.Report `json:",inline"`
	Alarm          *witness.Alarm `json:"alarm,omitzero"`
	Anchor         string         `json:"anchor,omitzero"`
	// AnchorWait, unless 0, is for how many seconds the rate limit holds the newest head back.
	AnchorWait int `json:"anchor_wait_seconds,omitzero"`
}

func witnessedOf(report witness.Report, err error) witnessed {
	w := witnessed{State: witnessOK, Report: report}
	switch {
	case errors.As(err, &w.Alarm):
		w.State = witnessFailed
	case err != nil:
		w.State = witnessUnchecked
	case report.Checkpoint == nil:
		w.State = witnessUnsigned
	}
	return w
}

func (w witnessed) String() (text string) {
	if w.AnchorWait > 0 {
		text = fmt.Sprintf("The audit log's newest events are NOT anchored yet, as anchors are rate-limited; sync again in %s.\n", count(w.AnchorWait, "second"))
	} else if w.Anchor != "" {
		text = "Anchored the audit log.\n"
	}
	switch w.State {
	case witnessUnsigned:
		text += "The control plane has no signing key, so nothing can be witnessed."
	case witnessOK:
		text += fmt.Sprintf("The chain is consistent at %s; %d of this host's newly proven", count(int(w.Checkpoint.Size), "record"), w.Proven)
		if w.Waiting > 0 {
			text += fmt.Sprintf(", %d not sealed yet", w.Waiting)
		}
		text += "."
	}
	return text
}

// witnessRound anchors the audit head and then checks the control plane, even if anchoring failed.
func (a *app) witnessRound(ctx context.Context, h state.Home, box *outbox.Outbox) (witnessed, error) {
	anchored, unanchored := anchor.Post(ctx, h, box)
	if errors.Is(unanchored, anchor.ErrConflict) {
		unanchored = console.Failed(unanchored)
	}
	report, err := witness.Check(ctx, h)
	a.noteWitnessed(report)
	w := witnessedOf(report, err)
	w.Anchor, w.AnchorWait = anchored.RecordID, int(math.Ceil(anchored.Wait.Seconds()))
	if err != nil && console.ExitCode(unanchored) != console.ExitFailed { // most likely the same cause
		return w, loud(err)
	}
	return w, errors.Join(loud(err), unanchored)
}

// witnessInPassing makes a witness of a host that only records jobs. What it finds
// is told, and leaves the exit code to the job. stopped is what stopped the delivery.
func (a *app) witnessInPassing(ctx context.Context, box *outbox.Outbox, stopped error) {
	var report witness.Report
	var err error
	if stopped == nil || client.TurnedAway(stopped) {
		report, err = witness.CheckIfDue(ctx, box.Home, box.Enrolment.OrgID)
	} else {
		err = witness.Standing(box.Home, box.Enrolment.OrgID)
	}
	skew, _ := box.Client.Skew()
	report.Clock = skew.Err()
	a.noteWitnessed(report)
	if err != nil && (stopped == nil || console.ExitCode(loud(err)) == console.ExitFailed) {
		a.Notef("%v", err)
	}
}

func (a *app) noteWitnessed(report witness.Report) {
	if report.Clock != nil {
		a.Notef("%v", report.Clock)
	}
	if report.Unpruned != nil {
		a.Notef("can't remove old jobs: %v", report.Unpruned)
	}
	if report.Pinned != "" {
		a.Notef("pinned the control plane's new signing key %s; its chain extends what this host has seen", report.Pinned)
	}
	if len(report.Unprovable) > 0 {
		a.Notef("this host's new identity can't look up these jobs, so they are unproven and kept; check them with `countersign show` and a read token: %s",
			strings.Join(report.Unprovable, ", "))
	}
}

// followChain takes the newest checkpoint, and returns the enrolment with any key that this pinned.
func (a *app) followChain(ctx context.Context, h state.Home) (*state.Enrolment, error) {
	report, err := witness.Follow(ctx, h)
	if err != nil {
		return nil, loud(err)
	}
	a.noteWitnessed(report)
	return h.Enrolment()
}

// startWitnessing takes a first checkpoint. Failing that, the host is enrolled all the same.
func (a *app) startWitnessing(ctx context.Context, h state.Home) {
	if _, err := a.followChain(ctx, h); console.ExitCode(err) == console.ExitFailed {
		a.Notef("%v", err)
	} else if err != nil {
		a.Notef("can't take the control plane's checkpoint yet, so run `countersign sync` soon: %v", err)
	}
}

// standingAlarm returns the alarm that stands, or why that can't be known. It asks no server.
func standingAlarm(h state.Home) error {
	e, err := h.Enrolment()
	if notEnrolled(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return loud(witness.Standing(h, e.OrgID))
}

// loud gives an alarm its exit code.
func loud(err error) error {
	if _, alarmed := errors.AsType[*witness.Alarm](err); alarmed {
		return console.Failed(err)
	}
	return err
}
