package views

import (
	"context"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// maxTail is the most records that a reader folds in itself. A view that is further behind answers for what it holds.
const maxTail = 2000

// read gives answer the view as of one seq, and says which. It calls answer again if the sweep moved the view meanwhile.
func (s *Store) read(ctx context.Context, v *view, org string, answer func(*state) error) (wire.Coverage, error) {
	var retry table.Backoff
	for {
		before, err := s.cursors(ctx, org, v)
		if err != nil {
			return wire.Coverage{}, err
		}
		state, coverage, err := s.withTail(ctx, v, org, before[0])
		if err == nil {
			err = answer(state)
		}
		// With no tail folded in, a commit meanwhile can't count a record twice.
		if err != nil || coverage.Through == before[0] {
			return coverage, err
		}
		after, err := s.cursors(ctx, org, v)
		if err != nil || after[0] == before[0] {
			return coverage, err
		}
		if !retry.Wait(ctx) {
			return wire.Coverage{}, table.ErrBusy
		}
	}
}

func (s *Store) withTail(ctx context.Context, v *view, org string, cursor int64) (*state, wire.Coverage, error) {
	length, err := s.chains.Length(ctx, org)
	state, coverage := s.state(v, org), wire.Coverage{Through: cursor, Length: length}
	if err != nil || length-cursor > maxTail {
		return state, coverage, err
	}
	for coverage.Through < length {
		records, err := s.after(ctx, org, coverage.Through, int(length-coverage.Through))
		if err == nil {
			err = v.fold(ctx, state, records)
		}
		if err != nil {
			return nil, coverage, err
		}
		coverage.Through += int64(len(records))
	}
	return state, coverage, nil
}
