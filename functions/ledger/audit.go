package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/verify"
)

// Length returns how many records an org's head says that its chain holds.
func (l *Ledger) Length(ctx context.Context, org string) (int64, error) {
	h, err := l.head(ctx, org)
	return h.Seq, err
}

// Lengths is [Ledger.Length] for many orgs in one read. It leaves out those whose head is damaged.
func (l *Ledger) Lengths(ctx context.Context, orgs ...string) (map[string]int64, error) {
	heads, err := headsOf(ctx, l.table, orgs)
	lengths := map[string]int64{}
	for org, h := range heads {
		lengths[org] = h.Seq
	}
	return lengths, err
}

// Audit verifies each of an org's records, and rebuilds from them the tree and the
// head. It gives [ErrDamaged] unless all of that is as stored. It writes nothing.
func (l *Ledger) Audit(ctx context.Context, org string) error {
	h, err := l.head(ctx, org)
	if err == nil {
		err = l.checkHead(ctx, org, h)
	}
	if err != nil {
		return err
	}
	keys, err := l.ring.Set(ctx)
	if err != nil {
		return &signerError{err}
	}
	var built head
	for built.Seq < h.Seq {
		records, err := l.records(ctx, org, chainSeqs(h.Seq, Query{Cursor: built.Seq, Limit: maxBatch})...)
		if err != nil {
			return err
		}
		for _, r := range records {
			// The head's signature covers any that are unsigned.
			built, err = built.follow(r, verify.Options{Keys: keys, Org: org, AllowUnsigned: true, After: built.Seq})
			if err != nil {
				return fmt.Errorf("%w: record %d of org %s: %w", ErrDamaged, r.Seq, org, err)
			}
		}
	}
	if built.Hash != h.Hash || !slices.Equal(built.Frontier, h.Frontier) {
		return fmt.Errorf("%w: the head of org %s is not that of its records", ErrDamaged, org)
	}
	return nil
}

// follow returns the head after r, if r verifies and is stored as sealing onto h leaves it.
func (h head) follow(r stored, o verify.Options) (head, error) {
	verdict, err := verify.Record(r.Body, o)
	if err != nil {
		return h, err
	}
	doc, _ := canon.Parse(r.Body) // it has just verified
	if prev, _ := doc.Text("prev_record_hash"); prev != h.Hash {
		return h, errors.New("it doesn't follow the one before")
	}
	next, tree, err := h.extend(verdict.LastHash)
	if err == nil && (r.Hash != next.Hash || !slices.Equal(r.link.Tree, tree)) {
		err = errors.New("the hashes stored beside it are not its own")
	}
	return next, err
}
