package host

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/verify"
)

// The values of [Witnessed.State].
const (
	WitnessOK        = "ok"
	WitnessFailed    = "failed"
	WitnessUnsigned  = "unsigned"
	WitnessUnchecked = "unchecked"
)

// Witnessed is the result of anchoring the audit log and checking the control plane.
type Witnessed struct {
	State          string `json:"state"`
	witness.Report `json:",inline"`
	Alarm          *witness.Alarm `json:"alarm,omitzero"`
	Anchor         string         `json:"anchor,omitzero"`
	// AnchorWait, unless 0, is for how many seconds the rate limit holds the newest head back.
	AnchorWait int `json:"anchor_wait_seconds,omitzero"`
}

func witnessedOf(report witness.Report, err error) Witnessed {
	w := Witnessed{State: WitnessOK, Report: report}
	switch {
	case errors.As(err, &w.Alarm):
		w.State = WitnessFailed
	case err != nil:
		w.State = WitnessUnchecked
	case report.Checkpoint == nil:
		w.State = WitnessUnsigned
	}
	return w
}

// Witness is the second half of [Host.Sync], for a caller that repeats it. It reports whether the host is enrolled.
func (h *Host) Witness(ctx context.Context) (isEnrolled bool, err error) {
	to, err := h.enrolledRemote()
	if to == nil || err != nil || isExpired(ctx, to.Host) {
		return to != nil || err != nil, err
	}
	_, err = h.witness(ctx, to)
	return true, err
}

// witness anchors the audit head and then checks the control plane, even if anchoring failed.
func (h *Host) witness(ctx context.Context, to *outbox.Remote) (Witnessed, error) {
	anchored, anchorErr := witness.Anchor(ctx, h.Home, to)
	report, err := witness.Check(ctx, h.Home)
	h.noteWitnessed(report)
	w := witnessedOf(report, err)
	w.Anchor, w.AnchorWait = anchored.RecordID, int(math.Ceil(anchored.Wait.Seconds()))
	if err != nil && !witness.Failed(anchorErr) { // most likely the same cause
		return w, err
	}
	return w, errors.Join(err, anchorErr)
}

// witnessIfDue makes a witness of a host that only records jobs. What it finds
// is told, and fails no job. stopped is what stopped the sending.
func (h *Host) witnessIfDue(ctx context.Context, to *outbox.Remote, stopped error) {
	var report witness.Report
	var err error
	if isReachable(stopped) {
		report, err = witness.CheckIfDue(ctx, h.Home, to.Host.OrgID)
	} else {
		err = witness.Standing(h.Home, to.Host.OrgID)
	}
	report.Clock = to.Skew().Err()
	h.noteWitnessed(report)
	if err != nil && (stopped == nil || witness.Failed(err)) {
		h.Notef("%v", err)
	}
}

// isReachable goes by what stopped the sending, so that a server that is down isn't asked again.
func isReachable(stopped error) bool { return stopped == nil || client.TurnedAway(stopped) }

// Alarm returns the [*witness.Alarm] that stands, or why that can't be known. It asks no server.
func (h *Host) Alarm() error {
	to, err := h.enrolledRemote()
	if to == nil || err != nil {
		return err
	}
	return witness.Standing(h.Home, to.Host.OrgID)
}

// Repin pins the control plane's new signing key, if its chain extends what the host has seen.
func (h *Host) Repin(ctx context.Context) (*state.Enrolment, error) {
	e, err := h.follow(ctx)
	return e, h.logEnrolment("host.repin", e, err)
}

// UnderPins runs check with the host's pinned keys. If that meets a key that is not
// among them, the control plane gets the chance to prove a new one, and check runs again.
func (h *Host) UnderPins(ctx context.Context, pinned keyset.Set, check func(keyset.Set) error) error {
	if err := check(pinned); verify.RuleOf(err) != verify.RuleUnknownKey {
		return err
	}
	h.followed.Do(func() { h.followed.enrolment, h.followed.err = h.follow(ctx) })
	if err := h.followed.err; err != nil {
		return fmt.Errorf("the record is signed by a key that this host has not pinned, and can't pin: %w", err)
	}
	return check(h.followed.enrolment.Keys)
}

// follow takes the newest checkpoint, and returns the enrolment with any key that this pinned.
func (h *Host) follow(ctx context.Context) (*state.Enrolment, error) {
	report, err := witness.Follow(ctx, h.Home)
	if err != nil {
		return nil, err
	}
	h.noteWitnessed(report)
	return h.Home.Enrolment()
}

// startWitnessing takes a first checkpoint. Failing that, the host is enrolled all the same.
func (h *Host) startWitnessing(ctx context.Context) {
	if _, err := h.follow(ctx); witness.Failed(err) {
		h.Notef("%v", err)
	} else if err != nil {
		h.Notef("can't take the control plane's checkpoint yet, so run `countersign sync` soon: %v", err)
	}
}

func (h *Host) noteWitnessed(report witness.Report) {
	if report.Clock != nil {
		h.Notef("%v", report.Clock)
	}
	if report.Unpruned != nil {
		h.Notef("can't remove old jobs: %v", report.Unpruned)
	}
	if report.Pinned != "" {
		h.Notef("pinned the control plane's new signing key %s; its chain extends what this host has seen", report.Pinned)
	}
	if len(report.Unprovable) > 0 {
		h.Notef("this host's new identity can't look up these jobs, so they are unproven and kept; "+
			"check them with `countersign show` and a read token: %s", strings.Join(report.Unprovable, ", "))
	}
}
