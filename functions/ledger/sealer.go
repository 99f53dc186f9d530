package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/countersign/countersign/functions/table"
)

// maxBatch is what one commit holds: three writes a record, the head and the lease.
const maxBatch = (table.MaxWrites - 2) / 3

// A sealer empties an org's inbox, oldest first, while it holds the lease.
type sealer struct {
	*Ledger
	org   string
	lease lease

	// mine holds the caller's own attempts; the sealer stops once they are sealed.
	mine map[string][]*attempt
	// batches, for a caller with no attempts, is how many to seal at most.
	batches int

	// singly counts down the drafts of a refused batch, one of which is the culprit.
	singly   int
	sealed   int
	released bool
}

// run logs and returns an error that waiting won't cure soon.
func (s *sealer) run(ctx context.Context) error {
	var retry table.Backoff
	for !s.released {
		more, err := s.step(ctx)
		if err == nil && more {
			retry = table.Backoff{}
			continue
		}
		lasting := signerFailed(err) || errors.Is(err, ErrKeyDropped) || errors.Is(err, ErrDamaged)
		if err != nil && !lasting && retry.Wait(ctx) {
			if !s.settled(ctx) {
				continue
			}
			err = nil
		}
		s.lease.release(ctx, s.table, s.org)
		if err != nil && ctx.Err() == nil {
			s.log.ErrorContext(ctx, "sealing is delayed", "org", s.org, "error", err)
		}
		return err
	}
	return nil
}

// settled reports whether the caller's attempts have all left the inbox, through
// a commit whose answer was lost or another writer's. No later batch would hold
// them, so the sealer would otherwise work until its time ran out.
func (s *sealer) settled(ctx context.Context) bool {
	if len(s.mine) == 0 {
		return false
	}
	if _, queued, err := s.poll(ctx, s.org, slices.Concat(slices.Collect(maps.Values(s.mine))...)); err == nil {
		s.mine = queued
	}
	return len(s.mine) == 0
}

// step seals one batch, and reports whether it is worth looking for another.
func (s *sealer) step(ctx context.Context) (more bool, err error) {
	limit := maxBatch
	if s.singly > 0 {
		limit = 1
	}
	h, drafts, cleared, err := s.nextBatch(ctx, s.org, limit, newRoom())
	if err != nil || len(drafts) == 0 {
		return cleared, err
	}
	records, writes, err := s.seal(ctx, s.org, h, drafts, len(drafts))
	if err != nil {
		return false, err
	}

	own := 0
	for _, d := range drafts {
		writes = append(writes, remove(inboxKey(s.org, d.claim.Ticket)))
		if s.mine[d.claim.Ticket.ID] != nil {
			own++
		}
	}
	last := own == len(s.mine) && s.batches <= 1
	if own < len(drafts) && len(s.mine) > 0 {
		s.lease.markContended()
	}
	err = table.CommitWhenFree(ctx, s.table, append(writes, s.lease.write(s.org, !last))...)
	switch {
	case errors.Is(err, table.ErrInvalid) && len(drafts) > 1:
		s.singly = len(drafts)
		return true, nil
	case errors.Is(err, table.ErrInvalid):
		s.singly = 0
		return true, s.putAside(ctx, s.org, drafts[0], err)
	case errors.Is(err, table.ErrCondition):
		return false, fmt.Errorf("seq %d is taken, by another writer or, if this persists, because the head is older than the records: %w",
			h.Seq+1, err)
	case err != nil:
		return false, err
	}

	for i, d := range drafts {
		for _, a := range s.mine[d.claim.Ticket.ID] {
			a.Sealed = &records[i]
		}
		delete(s.mine, d.claim.Ticket.ID)
	}
	s.singly, s.batches, s.sealed, s.released = s.singly-1, s.batches-1, s.sealed+len(drafts), last
	return true, nil
}
