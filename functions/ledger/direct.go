package ledger

import (
	"context"
	"errors"

	"github.com/countersign/countersign/functions/table"
)

// sealDirectly seals drafts in the commit that claims them, so that they never
// enter the inbox. writes are those that go with the claims.
func (m *admitter) sealDirectly(ctx context.Context, h head, drafts []draft, writes []table.Write) ([]Sealed, error) {
	records, sealing, err := m.seal(ctx, m.org, h, drafts, len(writes))
	if err != nil {
		return nil, err
	}
	return records, m.noteTable(m.table.Commit(ctx, append(sealing, writes...)...))
}

// sealWithInbox is sealDirectly for a writer that has taken a busy org's lease:
// what waits in the inbox goes first, in the same commit.
func (m *admitter) sealWithInbox(ctx context.Context, h head, taken lease, own draft, writes []table.Write) ([]Sealed, error) {
	left := newRoom()
	left.take(len(writes)+2, own.doc.Size())
	newer, waiting, _, err := m.nextBatch(ctx, m.org, maxBatch, left)
	if err != nil {
		return nil, m.noteTable(err)
	}
	if len(waiting) > 0 {
		h = newer
		taken.markContended()
	}
	records, sealing, err := m.seal(ctx, m.org, h, append(waiting, own), len(waiting)+len(writes))
	if err != nil {
		return nil, err
	}
	for _, d := range waiting {
		sealing = append(sealing, remove(inboxKey(m.org, d.claim.Ticket)))
	}
	sealing = append(sealing, taken.write(m.org, false))
	return records[len(waiting):], m.noteTable(table.CommitWhenFree(ctx, m.table, append(sealing, writes...)...))
}

// noteTable sends the drafts to the inbox after a failure of the table. The
// inbox's conditions are enough even if the commit did land.
func (m *admitter) noteTable(err error) error {
	m.useInbox, m.lostRace = err != nil, errors.Is(err, table.ErrCondition) || errors.Is(err, table.ErrBusy)
	return err
}
