package witness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

// An Acceptance is what [Accept] did.
type Acceptance struct {
	// Alarm is nil if there was nothing to accept.
	Alarm *Alarm `json:"alarm,omitzero"`
	// Resent are the jobs that are in the spool again.
	Resent []string `json:"resent"`
	// SetAside are jobs of an earlier identity, which only it could post. They are in Folder.
	SetAside []string `json:"set_aside,omitzero"`
	Folder   string   `json:"folder,omitzero"`
	// Unreadable are jobs whose kept attestation is damaged or gone.
	Unreadable []string `json:"unreadable,omitzero"`
}

// ErrEnrolmentLost is why a restored chain can't be accepted before the host has enrolled again.
var ErrEnrolmentLost = errors.New("the restore lost this host's enrolment, so it can post nothing")

// Accept checks, and then ends any alarm: it takes the chain as it is now, and
// spools each kept job that the chain lacks. The log is then anchored afresh. The evidence stays.
func Accept(ctx context.Context, h state.Home) (done Acceptance, err error) {
	_, err = with(h, func(s *checker) error {
		err := s.check(ctx)
		if s.Alarm == nil || !s.Alarm.Logged {
			return err
		}
		return s.accept(ctx, &done)
	})
	return done, err
}

func (s *checker) accept(ctx context.Context, done *Acceptance) error {
	alarm := s.Alarm
	lists, err := s.box.Unproven(s.remote.Host.OrgID)
	if err != nil {
		return err
	}
	kept, damaged, err := s.box.Acknowledged(s.remote.Host.OrgID)
	if err != nil {
		return err
	}
	done.Unreadable = damaged
	o, err := s.fetch(ctx)
	claims := claimsOf(kept)
	if err == nil && o.note != nil {
		// A trial, so that the alarm stands on disk until every lost record is spooled.
		trial := checker{State: State{Held: &o.Checkpoint}, home: s.home, box: s.box, remote: s.remote}
		for _, c := range claims {
			if c.DaemonID == s.remote.Host.ID {
				c.Seq = 0 // any place in the new chain will do
			}
		}
		err = each(ctx, claims, trial.locate)
		if err == nil {
			err = each(ctx, claims, trial.include)
		}
	}
	if f, found := errors.AsType[*finding](err); found {
		if f.kind == Forgotten {
			return fmt.Errorf("%w\nNothing was accepted: %w", alarm, ErrEnrolmentLost)
		}
		return fmt.Errorf("%w\nNothing was accepted: the control plane can't be accepted as it is: %s", alarm, f.detail)
	} else if err != nil {
		return err
	}
	if err := errors.Join(s.keep(o, "accepted"), s.requeue(claims, lists, done)); err != nil {
		return err
	}
	detail := map[string]any{
		"kind": alarm.Kind, "evidence": alarm.Evidence, "from": s.Held, "to": o.Checkpoint,
		"resent": done.Resent, "set_aside": done.SetAside, "unreadable": done.Unreadable,
	}
	if err := s.log(actionAccept, audit.Warn, detail); err != nil {
		return err
	}
	for _, list := range lists { // each is proven, or will be listed afresh when it is acknowledged again
		if err := list.Replace(nil); err != nil {
			return err
		}
	}
	s.Alarm, done.Alarm = nil, alarm
	return errors.Join(s.take(o), forgetAnchor(s.home))
}

func (s *checker) requeue(claims []*claim, lists []outbox.AckList, done *Acceptance) (err error) {
	for _, list := range lists {
		for _, ack := range list.Acks {
			if ack.IsKept() && !s.box.Has(ack.Name()) && !slices.Contains(done.Unreadable, ack.Name()) {
				done.Unreadable = append(done.Unreadable, ack.Name())
			}
		}
	}
	for _, c := range claims {
		switch {
		case c.status == proven:
		case c.DaemonID != s.remote.Host.ID:
			done.SetAside = append(done.SetAside, c.Name())
		default:
			if err := s.box.Resend(c.Name()); err != nil {
				return err
			}
			done.Resent = append(done.Resent, c.Name())
		}
	}
	for _, id := range slices.Concat(done.Unreadable, done.SetAside) {
		if err := s.box.KeepForGood(id); err != nil {
			return err
		}
	}
	if len(done.SetAside) > 0 {
		done.Folder, err = s.box.SetAside(done.SetAside)
	}
	return err
}
