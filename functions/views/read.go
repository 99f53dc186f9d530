package views

import (
	"cmp"
	"context"
	"errors"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// The most that a reader folds in itself. A view that is further behind answers for less than the whole chain.
const (
	maxTail      = 2000
	maxTailBytes = 8 << 20
)

// read gives answer the view as of one seq, and says which. It calls answer again if the sweep moved the view meanwhile.
func (s *Store) read(ctx context.Context, v *view, org string, answer func(*state) error) (wire.Coverage, error) {
	var retry table.Backoff
	for {
		coverage, err := s.readOnce(ctx, v, org, answer)
		if !errors.Is(err, errMoved) {
			return coverage, err
		}
		if !retry.Wait(ctx) {
			return wire.Coverage{}, table.ErrBusy
		}
	}
}

func (s *Store) readOnce(ctx context.Context, v *view, org string, answer func(*state) error) (wire.Coverage, error) {
	at, err := s.cursor(ctx, v, org)
	if err != nil {
		return wire.Coverage{}, err
	}
	length, err := s.chains.Length(ctx, org)
	if err := cmp.Or(err, at.checkWithin(length)); err != nil {
		return wire.Coverage{}, err
	}
	coverage := wire.Coverage{Through: at.seq, Length: length}
	stateAsOf := func(asOf *cursor) *state {
		state := s.state(v, org, asOf)
		state.length = length
		return state
	}
	if length-at.seq > maxTail {
		// The sweep is busy building it. With no tail folded in, its commits can't count a record twice.
		return coverage, answer(stateAsOf(nil))
	}
	state := stateAsOf(&at)
	through, err := state.foldTail(ctx, length)
	if errors.Is(err, errUnfinished) {
		return coverage, answer(stateAsOf(nil)) // so much work is for the sweep
	}
	coverage.Through = through
	if err == nil {
		err = answer(state)
	}
	// An item that a commit has deleted meanwhile leaves no trace but the cursor.
	now, cursorErr := s.cursor(ctx, v, org)
	if cursorErr == nil && now.compare(at) != 0 {
		return coverage, errMoved
	}
	return coverage, errors.Join(err, cursorErr)
}

// foldTail adds the records after the cursor, and returns the last seq that it took.
func (s *state) foldTail(ctx context.Context, length int64) (through int64, err error) {
	through = s.asOf.seq
	for size := 0; through < length && size < maxTailBytes; {
		records, err := s.after(ctx, s.org, through, int(length-through))
		if err == nil {
			err = s.view.fold(ctx, s, records)
		}
		if err != nil {
			return 0, err
		}
		for _, r := range records {
			through, size = r.Seq, size+len(r.Body)
		}
	}
	return through, nil
}
