package views

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
)

// turnRecords is the most that one org's turn reads.
const turnRecords = 1000

// Follow brings those orgs' views up to their chains' ends, or as far as ctx allows.
func (s *Store) Follow(ctx context.Context, orgs []string) error {
	return turns.Take(ctx, orgs, s.followSome)
}

// followSome reads a page for the view that is furthest behind, and gives each view the part that it lacks.
func (s *Store) followSome(ctx context.Context, org string) (more bool, err error) {
	cursors, err := s.cursors(ctx, org, all...)
	if err != nil || len(cursors) == 0 {
		return false, err
	}
	from := slices.Min(cursors)
	records, err := s.after(ctx, org, from, turnRecords)
	if err != nil {
		return false, err
	}
	for i, v := range all {
		err = errors.Join(err, s.advance(ctx, v, org, records[min(int(cursors[i]-from), len(records)):]))
	}
	return err == nil && len(records) > 0, err
}

// advance folds records into a view, as many at a time as one commit has room for.
func (s *Store) advance(ctx context.Context, v *view, org string, records []Record) error {
	for count := len(records); len(records) > 0; {
		count = min(count, len(records))
		writes, err := s.step(ctx, v, org, records[:count])
		if err != nil {
			return err
		}
		if count > 1 && table.Validate(writes) != nil {
			count = max(1, min(count/2, count*table.MaxWrites/len(writes)))
			continue
		}
		err = table.CommitWhenFree(ctx, s.table, writes...)
		if errors.Is(err, table.ErrCondition) {
			return nil // another sweep has these records
		}
		if err != nil {
			return fmt.Errorf("view %s: %w", v.name, err)
		}
		records = records[count:]
	}
	return nil
}

// step returns the writes that add records to a view, which hold only while its cursor stands just before them.
func (s *Store) step(ctx context.Context, v *view, org string, records []Record) ([]table.Write, error) {
	state := s.state(v, org)
	if err := v.fold(ctx, state, records); err != nil {
		return nil, fmt.Errorf("view %s: %w", v.name, err)
	}
	unmoved := table.Condition{Absent: true}
	if before := records[0].Seq - 1; before > 0 {
		unmoved = table.Condition{Tag: strconv.FormatInt(before, 10)}
	}
	cursor := table.Item{Key: v.cursorKey(org), Tag: strconv.FormatInt(records[len(records)-1].Seq, 10)}
	writes, err := state.writes()
	return append(writes, table.Write{Item: cursor, If: unmoved}), err
}

// cursors returns the last seq that each view holds.
func (s *Store) cursors(ctx context.Context, org string, views ...*view) ([]int64, error) {
	keys := make([]table.Key, len(views))
	for i, v := range views {
		keys[i] = v.cursorKey(org)
	}
	items, err := s.table.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	seqs := make([]int64, len(views))
	for i, k := range keys {
		item, found := items[k]
		if !found {
			continue
		}
		seqs[i], err = strconv.ParseInt(item.Tag, 10, 64)
		if err != nil || seqs[i] < 1 {
			return nil, fmt.Errorf("%w: item %s can't be read", ledger.ErrDamaged, k.PK)
		}
	}
	return seqs, nil
}
