package ledger

import (
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/functions/table"
)

const maxAsideCount = 1000

// putAside takes a draft that the table refuses to seal out of the others' way, and keeps it.
func (l *Ledger) putAside(ctx context.Context, org string, d draft, why error) error {
	id := d.claim.Ticket.ID
	return l.alarm(ctx, org, id, why, remove(inboxKey(org, d.claim.Ticket)),
		put(claimKey(org, id), setAside, encode(d.claim, d.doc.Bytes()), d.was))
}

// alarm commits writes together with the item that the sweep reports until the draft is sent again.
func (l *Ledger) alarm(ctx context.Context, org, id string, why error, writes ...table.Write) error {
	writes = append(writes, put(asideKey(org, id), "", []byte(why.Error()), table.Condition{}))
	if err := table.CommitWhenFree(ctx, l.table, writes...); err != nil {
		return err
	}
	l.log.ErrorContext(ctx, "a record was set aside; its host must send it again", "org", org, "record", id, "error", why)
	return nil
}

// countAside counts the drafts that are still set aside, and forgets those that
// were sent again. Any that it has no time to look at count as set aside.
func (l *Ledger) countAside(ctx context.Context) (count int, err error) {
	notes, err := l.table.Range(ctx, table.Query{PK: asidePK, Limit: maxAsideCount})
	count = len(notes)
	// A claim holds its draft, so only a few are read at a time.
	for chunk := range slices.Chunk(notes, maxBatch) {
		keys := make([]table.Key, len(chunk))
		for i, note := range chunk {
			org, id, _ := strings.Cut(note.SK, "#")
			keys[i] = claimKey(org, id)
		}
		claims, _ := l.table.Get(ctx, keys...)
		for i, note := range chunk {
			if claims[keys[i]].Tag == sealed && l.table.Commit(ctx, remove(note.Key)) == nil {
				count--
			}
		}
	}
	return count, err
}
