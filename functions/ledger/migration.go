package ledger

import (
	"context"
	"slices"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// MigrationBeginID is the record id of the link that begins an org's migration.
const MigrationBeginID = "adm_migration_begin"

// WritesToQueue returns how many writes [Ledger.Queue] makes for an entry.
func (e Entry) WritesToQueue() int { return 2 + len(e.lookups) }

// Queue makes one commit of writes and of new entries, which it leaves in the inbox. It needs no signing key.
func (l *Ledger) Queue(ctx context.Context, org string, entries []Entry, writes []table.Write) error {
	group := make([]*attempt, len(entries))
	for i, e := range entries {
		group[i] = newAttempt(org, e)
		if group[i].Err != nil {
			return group[i].Err
		}
	}
	m := &admitter{Ledger: l, org: org, cannotSign: true}
	drafts, own := m.claims(group, nil)
	return m.enqueue(ctx, head{}, group, drafts, slices.Concat(own, writes))
}

// SealQueued gives queued records a few seconds to be sealed, and reports whether they all are.
func (l *Ledger) SealQueued(ctx context.Context, org string, recordIDs []string) bool {
	return len(l.sealSoon(ctx, org, recordIDs)) == 0
}

// ClearWay is [Ledger.SealQueued] for the links that another must not pass. One that was set aside will never
// be sealed, and so is not in the way, unless it is the one that must begin the migration.
func (l *Ledger) ClearWay(ctx context.Context, org string, recordIDs []string) bool {
	left := l.sealSoon(ctx, org, recordIDs)
	if len(left) == 0 {
		return true
	}
	_, queued, err := l.poll(ctx, org, left)
	return err == nil && len(queued) == 0 && !slices.ContainsFunc(left, func(a *attempt) bool { return a.id == MigrationBeginID })
}

// sealSoon returns those that are not sealed after a few seconds.
func (l *Ledger) sealSoon(ctx context.Context, org string, recordIDs []string) []*attempt {
	group := make([]*attempt, len(recordIDs))
	for i, id := range recordIDs {
		group[i] = &attempt{Entry: Entry{id: id}, claimed: true}
	}
	l.await(ctx, org, group, false)
	return slices.DeleteFunc(group, func(a *attempt) bool { return !a.waiting() })
}

// beginFirst lets no admin link of a batch pass the one that begins the migration, while that waits.
// The inbox's order alone is not enough: it rests on clocks, and its shards are read one by one.
func beginFirst(org string, drafts []draft, items map[table.Key]table.Item) []draft {
	item := items[claimKey(org, MigrationBeginID)]
	if item.Tag != pending {
		return drafts
	}
	begin, fault := openDraft(org, MigrationBeginID, item)
	if fault != nil {
		return drafts
	}
	first := slices.IndexFunc(drafts, func(d draft) bool { return d.claim.Ticket.ID == MigrationBeginID || d.isAdmin() })
	if first < 0 || drafts[first].claim.Ticket.ID == MigrationBeginID {
		return drafts
	}
	return append(drafts[:first], begin)
}

func (d draft) isAdmin() bool {
	ver, _ := d.doc.Text("ver")
	return ver == record.VerAdmin
}
