package views

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
)

// pageRecords is the most that a view takes in one turn.
const pageRecords = 1000

// Follow brings those orgs' views up to their chains' ends, or as far as ctx allows.
// A view that fails is left for the next call, and holds up no other.
func (s *Store) Follow(ctx context.Context, orgs []string) error {
	lengths, _ := s.chains.Lengths(ctx, orgs...) // an org that is left out reports why in its turn
	followers := map[string][]*follower{}
	var behind []string
	for _, org := range orgs {
		length, whole := lengths[org]
		if reached, _ := s.reached.Load(org); whole && reached == length {
			continue
		}
		behind = append(behind, org)
		for _, v := range s.views {
			followers[org] = append(followers[org], &follower{Store: s, view: v, org: org, batch: pageRecords})
		}
	}
	return turns.Take(ctx, behind, func(ctx context.Context, org string) (bool, error) {
		return s.turn(ctx, org, followers[org])
	})
}

// A follower keeps one view of one org, for one sweep.
type follower struct {
	*Store
	view *view
	org  string
	at   cursor
	// batch is how many records are likely to fill a commit.
	batch  int
	failed bool
}

// turn gives each view its next page. They work side by side, and those that stand at the same seq share the page.
func (s *Store) turn(ctx context.Context, org string, followers []*follower) (more bool, err error) {
	// The lock is a channel, since virtual time stands still while a goroutine waits for a mutex.
	pages, lock := map[int64][]Record{}, make(chan struct{}, 1)
	page := func(after int64) ([]Record, error) {
		lock <- struct{}{}
		defer func() { <-lock }()
		if pages[after] != nil {
			return pages[after], nil
		}
		// Pages end at round numbers, which brings views that have drifted apart together again.
		records, err := s.after(ctx, org, after, pageRecords-int(after%pageRecords))
		if err == nil {
			pages[after] = records
		}
		return records, err
	}
	var running sync.WaitGroup
	behind, errs := make([]bool, len(followers)), make([]error, len(followers))
	for i, f := range followers {
		if f.failed {
			continue
		}
		running.Go(func() {
			errs[i] = tasks.Try(func() (err error) {
				behind[i], err = f.turn(ctx, page)
				return err
			})
			if errs[i] != nil {
				f.failed, errs[i] = true, fmt.Errorf("view %s: %w", f.view.name, errs[i])
			}
		})
	}
	running.Wait()
	more = slices.Contains(behind, true)
	if !more && !slices.ContainsFunc(followers, func(f *follower) bool { return f.failed }) {
		last := slices.MinFunc(followers, func(a, b *follower) int { return cmp.Compare(a.at.seq, b.at.seq) })
		s.reached.Store(org, last.at.seq)
	}
	return more, errors.Join(errs...)
}

func (f *follower) turn(ctx context.Context, page func(after int64) ([]Record, error)) (more bool, err error) {
	f.at, err = f.cursor(ctx, f.view, f.org)
	if err != nil {
		return false, err
	}
	from := f.at
	length, err := f.chains.Length(ctx, f.org)
	if err := cmp.Or(err, f.at.checkWithin(length)); err != nil || from.seq == length {
		return false, err
	}
	records, err := page(from.seq)
	if err == nil {
		err = f.advance(ctx, records)
	}
	if ctx.Err() != nil && f.at.compare(from) > 0 {
		return true, nil // it was only too much for one turn
	}
	return err == nil && f.at.seq < length, err
}

// advance folds records into the view, as many at a time as one commit has room for. It stops if another sweep has them.
func (f *follower) advance(ctx context.Context, records []Record) error {
	var retry table.Backoff
	for len(records) > 0 {
		count := min(f.batch, len(records))
		next, writes, err := f.step(ctx, records[:count])
		if errors.Is(err, errUnfinished) {
			f.batch = count / 2
			continue
		}
		if errors.Is(err, errMoved) {
			now, err := f.cursor(ctx, f.view, f.org)
			if err != nil || now.compare(f.at) != 0 {
				return err
			}
			if !retry.Wait(ctx) {
				return cmp.Or(ctx.Err(), fmt.Errorf("%w: its items are not those of its cursor", ledger.ErrDamaged))
			}
			continue
		}
		if err != nil {
			return err
		}
		// Aiming a little low spares most batches a second fold.
		fitting := max(1, count*table.MaxWrites*8/10/len(writes))
		if count > 1 && table.Validate(writes) != nil {
			f.batch = min(fitting, count*3/4)
			continue
		}
		err = table.CommitWhenFree(ctx, f.table, writes...)
		if errors.Is(err, table.ErrCondition) {
			return nil
		}
		if err != nil {
			return err
		}
		if count == f.batch {
			f.batch = min(fitting, 2*count)
		}
		f.at, records = next, records[next.seq-f.at.seq:]
	}
	return nil
}

// step returns the commit that adds records to the view, and the cursor after it.
func (f *follower) step(ctx context.Context, records []Record) (cursor, []table.Write, error) {
	state := f.state(f.view, f.org, &f.at)
	through := records[len(records)-1].Seq
	err := f.view.fold(ctx, state, records)
	if errors.Is(err, errUnfinished) && len(records) == 1 {
		through = f.at.seq
	} else if err != nil {
		return cursor{}, nil, err
	}
	return f.at.move(state, through)
}
