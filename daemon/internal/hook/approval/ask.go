package approval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
)

const pollEvery = 50 * time.Millisecond

// Ask waits for a decision on r. No answer before r's timeout or the end of ctx
// is a denial, and the decision that comes with an error is always one.
func (s *Store) Ask(ctx context.Context, r Request) (Decision, error) {
	p, err := r.pending(s.now().UTC())
	if err != nil {
		return Decision{}, err
	}
	askerLock := s.askerLock(p.ID)
	defer askerLock.Unlock()
	err = s.locked(func() error {
		waiting, err := s.sweep()
		if err != nil {
			return err
		}
		if len(waiting) >= MaxPending {
			return ErrFull
		}
		event := r.By
		event.Action, event.Outcome, event.Detail = "exec.approval.request", audit.OK, p
		if _, err := s.log.Append(event); err != nil {
			return fmt.Errorf("can't ask for approval: %w", err)
		}
		if err := durable.MkdirAll(s.dir); err != nil {
			return err
		}
		if err := askerLock.Lock(); err != nil {
			return err
		}
		return s.write(entry{Request: p})
	})
	if err != nil {
		return Decision{}, err
	}
	s.await(ctx, p)
	return s.conclude(ctx, p)
}

// await ends by a timer, which setting the clock back doesn't prolong, or by the
// clock, since nobody can answer what looks expired.
func (s *Store) await(ctx context.Context, p Pending) {
	ctx, cancel := context.WithTimeout(ctx, p.ExpiresAt.Sub(p.RequestedAt))
	defer cancel()
	tick := time.Tick(pollEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if e, err := s.read(p.ID); err != nil || e.Decision != nil || !s.now().Before(p.ExpiresAt) {
				return
			}
		}
	}
}

// conclude looks once more under the lock, so that an answer and a timeout can't both count.
func (s *Store) conclude(ctx context.Context, p Pending) (Decision, error) {
	d := Decision{ID: p.ID, Reason: TimedOut}
	err := s.locked(func() error {
		defer s.remove(p.ID)
		e, unread := s.read(p.ID)
		if e.Decision != nil {
			d = *e.Decision
			return nil
		}
		if unread != nil || errors.Is(ctx.Err(), context.Canceled) {
			d.Reason = Withdrawn
		}
		_, err := s.log.Append(decisionEvent(nobody, p, d))
		return errors.Join(unread, err)
	})
	return d, err
}
