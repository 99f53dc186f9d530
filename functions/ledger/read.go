package ledger

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/countersign/countersign/functions/table"
)

type stored struct {
	Sealed
	link link
}

// records reads committed records. One that is missing is most likely part of
// a commit seen halfway, so it is asked for again.
func (l *Ledger) records(ctx context.Context, org string, seqs ...int64) ([]stored, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	keys := make([]table.Key, len(seqs))
	for i, seq := range seqs {
		keys[i] = recordKey(org, seq)
	}
	var retry table.Backoff
	items, err := l.table.Get(ctx, keys...)
	missing := func(key table.Key) bool { return items[key].Data == nil }
	for err == nil && slices.ContainsFunc(keys, missing) && retry.Wait(ctx) {
		items, err = l.table.Get(ctx, keys...)
	}
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return nil, err
	}
	records := make([]stored, len(seqs))
	for i, seq := range seqs {
		item, ok := items[keys[i]]
		if !ok {
			return nil, fmt.Errorf("%w: record %d of org %s is missing", ErrDamaged, seq, org)
		}
		header, body, err := decode[link](item)
		if err != nil {
			return nil, err
		}
		records[i] = stored{Sealed{seq, header.Hash, body}, header}
	}
	return records, nil
}

// At returns the sealed records at those seqs, in the order given.
func (l *Ledger) At(ctx context.Context, org string, seqs ...int64) ([]Sealed, error) {
	records, err := l.records(ctx, org, seqs...)
	all := make([]Sealed, len(records))
	for i, r := range records {
		all[i] = r.Sealed
	}
	return all, err
}

// Found is a record that the ledger has accepted. Sealed is nil while it waits.
type Found struct {
	// Host is the daemon that attested it, if one did.
	Host   string
	Sealed *Sealed
}

// Record returns the record with that id, or [ErrNotFound].
func (l *Ledger) Record(ctx context.Context, org, recordID string) (Found, error) {
	all, err := l.Records(ctx, org, recordID)
	found, ok := all[recordID]
	if err == nil && !ok {
		err = ErrNotFound
	}
	return found, err
}

func claimKeys(org string, recordIDs []string) []table.Key {
	keys := make([]table.Key, len(recordIDs))
	for i, id := range recordIDs {
		keys[i] = claimKey(org, id)
	}
	return keys
}

// Records returns, by id, those of the records that the ledger has accepted.
func (l *Ledger) Records(ctx context.Context, org string, recordIDs ...string) (map[string]Found, error) {
	keys := claimKeys(org, recordIDs)
	items, err := l.table.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	all := map[string]Found{}
	var sealedIDs []string
	var seqs []int64
	for i, id := range recordIDs {
		item, ok := items[keys[i]]
		if !ok {
			continue
		}
		c, _, err := decode[claim](item)
		if err != nil {
			return nil, err
		}
		all[id] = Found{Host: c.Host}
		if item.Tag == sealed {
			sealedIDs, seqs = append(sealedIDs, id), append(seqs, c.Seq)
		}
	}
	records, err := l.records(ctx, org, seqs...)
	if err != nil {
		return nil, err
	}
	for i, id := range sealedIDs {
		all[id] = Found{all[id].Host, &records[i].Sealed}
	}
	return all, nil
}

// Accepted yields the ids of all the records that a lookup selects, sealed or
// not, newest first, as many at a time as one commit can seal.
func (l *Ledger) Accepted(ctx context.Context, org string, by Lookup) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for entries, err := range table.Pages(ctx, l.table, table.Query{PK: lookupPK(org, by), Descending: true, Limit: maxBatch}) {
			ids := make([]string, len(entries))
			for i, entry := range entries {
				ids[i] = parseTicket(entry.SK).ID
			}
			if !yield(ids, err) {
				return
			}
		}
	}
}
