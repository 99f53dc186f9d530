package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// Admin returns the entry for an admin link.
func Admin(a record.Admin) (Entry, error) {
	if err := a.Validate(); err != nil {
		return Entry{}, err
	}
	draft, err := record.Draft(a)
	e := Entry{id: a.RecordID, draft: draft, lookups: []Lookup{AdminLinks()}}
	if host, ok := a.Host.Get(); ok {
		e.lookups = append(e.lookups, linksOf(host.DaemonID))
	}
	if invite, ok := a.Invite.Get(); ok {
		e.lookups = append(e.lookups, linksOf(invite.ID))
	}
	return e, err
}

// AdminLinks selects an org's admin links.
func AdminLinks() Lookup { return Lookup{"admin", "all"} }

// linksOf selects the admin links of one host or invite.
func linksOf(id string) Lookup { return Lookup{"links", id} }

// AppendWith makes one commit of an entry and other writes, so that both happen or neither. It fails if the
// signing key does. It makes one attempt, and its error is the table's where a condition of writes failed.
func (l *Ledger) AppendWith(ctx context.Context, org string, e Entry, writes []table.Write) error {
	items, err := l.table.Get(ctx, headKey(org), leaseKey(org))
	if err != nil {
		return err
	}
	h, err := headOf(org, items)
	if err != nil {
		return err
	}
	m, a := &admitter{Ledger: l, org: org}, newAttempt(org, e)
	drafts, own := m.claims([]*attempt{a}, nil)
	writes = slices.Concat(own, writes)
	if a.Err != nil {
		return a.Err
	}
	if !leaseOf(org, items).contended() {
		_, err = m.sealDirectly(ctx, h, drafts, writes)
		if !errors.Is(err, table.ErrCondition) && !errors.Is(err, table.ErrBusy) {
			return err
		}
	}
	// Others are sealing, so the key works.
	if err := m.enqueue(ctx, h, []*attempt{a}, drafts, writes); err != nil {
		return err
	}
	l.await(ctx, org, []*attempt{a}, m.lostRace)
	return nil
}

// QueueWith is [Ledger.AppendWith] for what can't wait for the signing key. The entry goes behind all that is waiting.
func (l *Ledger) QueueWith(ctx context.Context, org string, e Entry, writes []table.Write) error {
	m, a := &admitter{Ledger: l, org: org, cannotSign: true}, newAttempt(org, e)
	if a.Err != nil {
		return a.Err
	}
	drafts, own := m.claims([]*attempt{a}, nil)
	if err := m.enqueue(ctx, head{}, []*attempt{a}, drafts, slices.Concat(own, writes)); err != nil {
		return err
	}
	l.await(ctx, org, []*attempt{a}, false)
	return nil
}

func newAttempt(org string, e Entry) *attempt {
	a := &attempt{Entry: e, digest: canon.Digest(e.draft.Bytes()), nonce: rand.Text()}
	a.Err = cmp.Or(checkDraft(org, e.id, e.draft), checkKind(e.draft))
	return a
}
