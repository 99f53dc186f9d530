package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/table"
)

const (
	// sealTimeout is how long Append waits for a seal before it answers "pending".
	sealTimeout = 6 * time.Second

	firstPoll = 20 * time.Millisecond
	lastPoll  = 120 * time.Millisecond
)

// await waits for claimed attempts to be sealed, and does the sealing itself
// whenever the lease is free. Failures only leave attempts pending.
func (l *Ledger) await(ctx context.Context, org string, group []*attempt, lostRace bool) {
	ctx, cancel := context.WithTimeout(ctx, sealTimeout)
	defer cancel()
	for delay := firstPoll; ; delay = min(delay*5/4, lastPoll) {
		group = slices.DeleteFunc(slices.Clone(group), func(a *attempt) bool { return !a.waiting() })
		if len(group) == 0 {
			return
		}
		current, queued, err := l.poll(ctx, org, group)
		if err == nil && len(queued) == 0 {
			return
		}
		if lostRace {
			current.markContended()
		}
		if err == nil && current.take(ctx, l.table, org) {
			s := &sealer{Ledger: l, org: org, lease: current, mine: queued}
			if s.run(ctx) != nil {
				return
			}
			if len(s.mine) == 0 {
				continue
			}
		}
		if !table.Sleep(ctx, delay) {
			return
		}
	}
}

// poll settles the attempts that somebody has sealed, and returns those still in the inbox, by id.
func (l *Ledger) poll(ctx context.Context, org string, group []*attempt) (lease, map[string][]*attempt, error) {
	keys := []table.Key{leaseKey(org)}
	for _, a := range group {
		keys = append(keys, claimKey(org, a.id))
	}
	items, err := l.table.Get(ctx, keys...)
	if err != nil {
		return lease{}, nil, err
	}
	queued := map[string][]*attempt{}
	var done []*attempt
	var seqs []int64
	for _, a := range group {
		item := items[claimKey(org, a.id)]
		if c, _, err := decode[claim](item); err == nil && item.Tag == sealed {
			done, seqs = append(done, a), append(seqs, c.Seq)
		} else if item.Tag != setAside {
			queued[a.id] = append(queued[a.id], a)
		}
	}
	records, err := l.records(ctx, org, seqs...)
	if err != nil {
		return lease{}, nil, err
	}
	for i, a := range done {
		a.Sealed = &records[i].Sealed
	}
	return leaseOf(org, items), queued, nil
}
