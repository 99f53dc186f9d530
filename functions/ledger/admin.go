package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// briefPatience is how long a request waits for a revocation's seal, so that it is answered soon when KMS hangs.
const briefPatience = 2 * time.Second

// ErrCannotSign means that nothing was written, because the signing key failed.
var ErrCannotSign = errors.New("nothing was done")

// Admin returns the entry for an admin link.
func Admin(a record.Admin) (Entry, error) {
	if err := a.Validate(); err != nil {
		return Entry{}, err
	}
	draft, err := record.Draft(a)
	e := Entry{id: a.RecordID, draft: draft, lookups: []Lookup{AdminLinks()}}
	if host, ok := a.Host.Get(); ok {
		if host.ExpiresAt.IsKnown() && a.Action != record.HostRevoked {
			e.lookups[0] = RunnerLinks()
		}
		e.lookups = append(e.lookups, linksOf(a.Action, host.DaemonID))
	}
	if invite, ok := a.Invite.Get(); ok && a.Revocation.IsKnown() {
		e.lookups = append(e.lookups, linksOf(a.Action, invite.ID))
		if !a.Revocation.Or(record.Revocation{}).Retired.Or(false) {
			e.lookups = append(e.lookups, doubtedInvites())
		}
	}
	return e, err
}

// AdminLinks selects an org's admin links, but for the [RunnerLinks].
func AdminLinks() Lookup { return Lookup{"admin", "actions"} }

// RunnerLinks selects the enrolments and key changes of ephemeral hosts.
func RunnerLinks() Lookup { return Lookup{"admin", "runners"} }

// doubtedInvites selects the revocations of invites that put any records in doubt.
func doubtedInvites() Lookup { return Lookup{"admin", "doubted invites"} }

// linksOf selects the links of one action on one host or invite.
func linksOf(action, id string) Lookup { return Lookup{"links", action + " " + id} }

// AppendWith makes one commit of an entry and other writes, so that both happen or neither. It gives [ErrCannotSign]
// if the signing key fails. It makes one attempt, and its error is the table's where a condition of writes failed.
func (l *Ledger) AppendWith(ctx context.Context, org string, e Entry, writes []table.Write) error {
	m, a := &admitter{Ledger: l, org: org}, newAttempt(org, e)
	items, err := l.table.Get(ctx, append(e.order.keys(org), headKey(org), leaseKey(org))...)
	if err != nil {
		return err
	}
	h, err := headOf(org, items)
	err = cmp.Or(err, a.Err, e.order.lacking(org, items))
	if err != nil {
		return err
	}
	drafts, own := m.claims([]*attempt{a}, items)
	writes = slices.Concat(own, writes)
	// Even a draft that is bound for the inbox is signed first: only that shows that the key works.
	_, sealing, err := l.seal(ctx, org, h, drafts, len(writes))
	if signerFailed(err) {
		return fmt.Errorf("%w: %w", ErrCannotSign, err)
	} else if err != nil {
		return err
	}
	if !leaseOf(org, items).contended() && !drafts[0].mustWait() {
		err = m.noteTable(l.table.Commit(ctx, append(sealing, writes...)...))
		if !m.lostRace {
			return err
		}
	}
	if err := m.enqueue(ctx, h, []*attempt{a}, drafts, writes); err != nil {
		return err
	}
	l.await(ctx, org, []*attempt{a}, m.lostRace)
	return nil
}

// QueueWith is [Ledger.AppendWith] for what can't wait for the signing key. The entry goes behind all that is waiting.
// An org's queued entries are sealed in the order of their commits, whatever the writers' clocks.
func (l *Ledger) QueueWith(ctx context.Context, org string, e Entry, writes []table.Write) error {
	items, err := l.table.Get(ctx, queuedKey(org))
	if err != nil {
		return err
	}
	last := items[queuedKey(org)]
	m, a := &admitter{Ledger: l, org: org, cannotSign: true}, newAttempt(org, e.After(last.Tag))
	if keys := a.order.keys(org); len(keys) > 0 {
		items, err = l.table.Get(ctx, keys...)
	}
	err = cmp.Or(err, a.Err)
	if err != nil {
		return err
	}
	drafts, own := m.claims([]*attempt{a}, items)
	own = append(own, put(queuedKey(org), e.id, nil, table.Unchanged(last)))
	if err := m.enqueue(ctx, head{}, []*attempt{a}, drafts, slices.Concat(own, writes)); err != nil {
		return err
	}
	l.hasten(ctx, org, e.id)
	return nil
}

// hasten seals the inbox up to that record, if it can be done soon.
func (l *Ledger) hasten(ctx context.Context, org, id string) {
	ctx, cancel := context.WithTimeout(ctx, briefPatience)
	defer cancel()
	l.SealQueued(ctx, org, []string{id})
}

// Supersede returns nothing unless that link was set aside, and so will never be sealed.
// Then it returns the writes that end its alarm, for the commit of a link that takes its place.
func (l *Ledger) Supersede(ctx context.Context, org, id string) ([]table.Write, error) {
	if id == "" {
		return nil, nil
	}
	items, err := l.table.Get(ctx, claimKey(org, id))
	if items[claimKey(org, id)].Tag != setAside {
		return nil, err
	}
	return []table.Write{remove(asideKey(org, id))}, nil
}

func newAttempt(org string, e Entry) *attempt {
	a := &attempt{Entry: e, digest: canon.Digest(e.draft.Bytes()), nonce: rand.Text()}
	a.Err = cmp.Or(checkDraft(org, e.id, e.draft), checkKind(e.draft))
	return a
}
