package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

const (
	// keysAtOnce is how many keys' partitions are read side by side.
	keysAtOnce = 32
	// findReads is about how many items one search reads to learn which records it may give. Later keys are left for the next.
	findReads = 4000
)

// A Search asks for the records that hold any of some keys.
type Search struct {
	Keys []wire.Key
	// Host or Repos, if given, keep only that host's or those repositories' records.
	Host  string
	Repos []string
}

// Matches answers a [Search]. Its lists of keys are those of a [wire.Found].
type Matches struct {
	Records             []Sealed
	Rest, Cut, Unsealed []wire.Key
}

// Find answers at least the first key, in time that doesn't grow with the chain.
func (l *Ledger) Find(ctx context.Context, org string, s Search) (Matches, error) {
	within := repoPKs(org, s.Repos)
	if s.Host != "" {
		within = []string{lookupPK(org, ByHost(s.Host))}
	}
	held, err := l.newestOf(ctx, org, s.Keys, findReads/(1+len(within)))
	if err != nil {
		return Matches{}, err
	}
	tickets := slices.Compact(slices.Sorted(slices.Values(slices.Concat(held...))))
	if len(within) > 0 {
		tickets, err = l.heldBy(ctx, within, tickets)
	}
	if err == nil && len(s.Repos) > 0 {
		tickets, err = l.withoutStrayMerges(ctx, org, s.Repos, tickets)
	}
	if err != nil {
		return Matches{}, err
	}
	seqOf, err := l.ticketSeqs(ctx, org, tickets)
	if err != nil {
		return Matches{}, err
	}

	// Each key's records follow those of the keys before it, so the keys that an answer has room for are the first ones.
	var seqs []int64
	ends, listed, unsealed := make([]int, len(held)), map[int64]bool{}, make([]bool, len(held))
	for i, tickets := range held {
		for _, t := range tickets[:min(len(tickets), wire.MaxPerKey)] {
			switch seq, visible := seqOf[t]; {
			case visible && seq == 0:
				unsealed[i] = true
			case visible && !listed[seq]:
				seqs, listed[seq] = append(seqs, seq), true
			}
		}
		ends[i] = len(seqs)
	}
	page, err := l.fill(ctx, org, seqs, len(seqs))
	if err != nil {
		return Matches{}, err
	}
	m, fit := Matches{Rest: s.Keys}, len(page.Records)
	for i := 0; i < len(held) && (i == 0 || ends[i] <= fit); i++ {
		m.Records, m.Rest = page.Records[:min(ends[i], fit)], s.Keys[i+1:]
		if len(held[i]) > wire.MaxPerKey || ends[i] > fit {
			m.Cut = append(m.Cut, s.Keys[i])
		}
		if unsealed[i] {
			m.Unsealed = append(m.Unsealed, s.Keys[i])
		}
	}
	return m, nil
}

// newestOf returns the newest tickets of each key, one more than are looked at. It stops at the key that brings them to enough.
func (l *Ledger) newestOf(ctx context.Context, org string, keys []wire.Key, enough int) (held [][]string, err error) {
	for chunk := range slices.Chunk(keys, keysAtOnce) {
		read := make([][]string, len(chunk))
		group, ctx := tasks.WithContext(ctx)
		for i, key := range chunk {
			group.Go(func() error {
				entries, err := l.table.Range(ctx, table.Query{PK: lookupPK(org, ByKey(key)), Descending: true, Limit: wire.MaxPerKey + 1})
				for _, entry := range entries {
					read[i] = append(read[i], entry.SK)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for _, tickets := range read {
			held, enough = append(held, tickets), enough-len(tickets)
			if enough <= 0 {
				return held, nil
			}
		}
	}
	return held, nil
}

// ticketSeqs returns the seq of each ticket's record, or 0 while it waits. A draft that was set aside has neither.
func (l *Ledger) ticketSeqs(ctx context.Context, org string, tickets []string) (map[string]int64, error) {
	if len(tickets) == 0 {
		return nil, nil
	}
	keyOf := make(map[string]table.Key, len(tickets))
	for _, t := range tickets {
		keyOf[t] = claimKey(org, parseTicket(t).ID)
	}
	claims, err := l.table.Get(ctx, slices.Collect(maps.Values(keyOf))...)
	if err != nil {
		return nil, err
	}
	seqs := map[string]int64{}
	for t, key := range keyOf {
		switch claims[key].Tag {
		case pending:
			seqs[t] = 0
		case sealed:
			c, _, err := decode[claim](claims[key])
			if err != nil {
				return nil, err
			}
			// A draft that was set aside and sent again leaves entries under its old ticket.
			if c.Ticket.String() == t {
				seqs[t] = c.Seq
			}
		}
	}
	return seqs, nil
}
