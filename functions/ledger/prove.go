package ledger

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/shared/proof"
)

// ErrRange means that a proof was asked for outside the chain. Its message is fit for the caller.
var ErrRange = errors.New("there is no such proof")

// hashes reads a proof's tree hashes in one call, each from the record that completed it.
func (l *Ledger) hashes(ctx context.Context, org string) tlog.HashReader {
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		seqs, levels := make([]int64, len(indexes)), make([]int, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			seqs[i], levels[i] = (n+1)<<level, level
		}
		records, err := l.records(ctx, org, seqs...)
		if err != nil {
			return nil, err
		}
		hashes := make([]tlog.Hash, len(indexes))
		for i, r := range records {
			if levels[i] >= len(r.link.Tree) {
				return nil, fmt.Errorf("%w: record %d of org %s lacks its tree hashes", ErrDamaged, r.Seq, org)
			}
			hashes[i] = r.link.Tree[levels[i]]
		}
		return hashes, nil
	})
}

func (l *Ledger) within(ctx context.Context, org string, least, low, high int64) error {
	h, err := l.head(ctx, org)
	if err == nil && (low < least || low > high || high > h.Seq) {
		err = fmt.Errorf("%w: the chain holds %d records, and %d to %d is not a part of it", ErrRange, h.Seq, low, high)
	}
	return err
}

// Inclusion proves that record seq is in the tree of that size.
func (l *Ledger) Inclusion(ctx context.Context, org string, seq, size int64) ([]proof.Hash, error) {
	if err := l.within(ctx, org, 1, seq, size); err != nil {
		return nil, err
	}
	return tlog.ProveRecord(size, seq-1, l.hashes(ctx, org))
}

// Consistency proves that the tree of size to starts with that of size from.
func (l *Ledger) Consistency(ctx context.Context, org string, from, to int64) ([]proof.Hash, error) {
	if err := l.within(ctx, org, 0, from, to); err != nil || from == 0 {
		return nil, err
	}
	return tlog.ProveTree(to, from, l.hashes(ctx, org))
}
