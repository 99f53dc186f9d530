package ledger

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
)

// AppendPlainly is the baseline: read the head, sign, write the same items as
// Append does, and after a lost race wait with full jitter and do it all again.
func (l *Ledger) AppendPlainly(ctx context.Context, org string, entry Entry) bool {
	m, a := &admitter{Ledger: l, org: org}, &attempt{Entry: entry, digest: canon.Digest(entry.draft.Bytes())}
	try := func() error {
		items, err := l.table.Get(ctx, headKey(org), claimKey(org, a.id))
		if err != nil {
			return err
		}
		h, _ := headOf(org, items)
		drafts, writes := m.claims([]*attempt{a}, items)
		_, sealing, err := l.seal(ctx, org, h, drafts, 0)
		if err != nil {
			return err
		}
		return l.table.Commit(ctx, append(sealing, writes...)...)
	}
	for wait := 25 * time.Millisecond; try() != nil; wait = min(2*wait, time.Second) {
		if !table.Sleep(ctx, rand.N(wait)) {
			return false
		}
	}
	return true
}
