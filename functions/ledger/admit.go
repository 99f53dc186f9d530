package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// An admitter gets each entry claimed or refused: sealed at once where nobody
// else is sealing, and otherwise left in the inbox.
type admitter struct {
	*Ledger
	org string

	useInbox, lostRace, cannotSign bool
}

// checkDraft refuses what could never be sealed under this org and id.
func checkDraft(org, id string, doc canon.Object) error {
	draftOrg, _ := doc.Text("org_id")
	draftID, _ := doc.Text("record_id")
	switch {
	case draftOrg != org || draftID != id:
		return errors.New("the draft names another org or record")
	case doc.Size() > record.MaxAttestation:
		return errors.New("the draft is too large to seal")
	}
	return nil
}

// checkKind refuses a draft that would make the chain fail for every verifier. It is not
// asked of drafts in the inbox, where a newer deployment may have left a newer kind.
func checkKind(doc canon.Object) error {
	ver, _ := doc.Text("ver")
	if kind := record.KindOf(ver); kind == nil || kind.HostSigned != (doc.Get(record.ExecSignatureMember) != nil) {
		return errors.New("the draft is not a kind of record that verifiers accept")
	}
	return nil
}

func (m *admitter) admit(ctx context.Context, group []*attempt) {
	var retry table.Backoff
	for {
		chunk := m.nextChunk(group)
		if len(chunk) == 0 {
			return
		}
		// After any failure the claims are read again, which also settles a commit of unknown outcome.
		err := m.admitChunk(ctx, chunk)
		switch {
		case err == nil:
			retry = table.Backoff{}
		case errors.Is(err, ErrKeyDropped), errors.Is(err, ErrDamaged), errors.Is(err, table.ErrInvalid):
			refuse(chunk, err)
		case !retry.Wait(ctx):
			refuse(group, err)
		}
	}
}

func refuse(attempts []*attempt, err error) {
	for _, a := range attempts {
		if a.undecided() {
			a.Err = err
		}
	}
}

// nextChunk returns the first undecided attempts that fit one commit and share no item.
func (m *admitter) nextChunk(group []*attempt) []*attempt {
	var chunk []*attempt
	room := newRoom()
	for _, a := range group {
		if !a.undecided() {
			continue
		}
		writes := 2 + len(a.lookups)
		if a.idempotencyKey != "" {
			writes++
		}
		clashes := slices.ContainsFunc(chunk, func(b *attempt) bool {
			return a.id == b.id || a.idempotencyKey != "" && a.idempotencyKey == b.idempotencyKey
		})
		if clashes || !room.take(writes, a.draft.Size()) {
			break
		}
		chunk = append(chunk, a)
	}
	return chunk
}

func (m *admitter) admitChunk(ctx context.Context, chunk []*attempt) error {
	keys := []table.Key{headKey(m.org), leaseKey(m.org)}
	for _, a := range chunk {
		keys = append(keys, claimKey(m.org, a.id))
		for _, key := range a.order.keys(m.org) {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
		if a.idempotencyKey != "" {
			keys = append(keys, idemKey(m.org, a.idempotencyKey))
		}
	}
	items, err := m.table.Get(ctx, keys...)
	if err != nil {
		return err
	}
	var fresh []*attempt
	for _, a := range chunk {
		m.classify(a, items)
		if a.undecided() {
			err := a.order.lacking(m.org, items)
			if errors.Is(err, table.ErrBusy) {
				return err
			}
			a.Err = err
		}
		if a.undecided() {
			fresh = append(fresh, a)
		} else {
			m.repoint(ctx, a, items[claimKey(m.org, a.id)])
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	h, err := headOf(m.org, items)
	if err != nil {
		return err
	}
	drafts, writes := m.claims(fresh, items)

	var records []Sealed
	switch current := leaseOf(m.org, items); {
	case slices.ContainsFunc(drafts, draft.mustWait):
		return m.enqueue(ctx, h, fresh, drafts, writes)
	case !m.useInbox && !current.contended():
		records, err = m.sealDirectly(ctx, h, drafts, writes)
	// Many drafts would leave no room for those that came before them.
	case !m.useInbox && len(drafts) == 1 && current.take(ctx, m.table, m.org):
		records, err = m.sealWithInbox(ctx, h, current, drafts[0], writes)
		if err != nil {
			current.release(ctx, m.table, m.org)
		}
	default:
		return m.enqueue(ctx, h, fresh, drafts, writes)
	}
	if m.noteSigner(ctx, err) || m.useInbox {
		return m.enqueue(ctx, h, fresh, drafts, writes)
	} else if err != nil {
		return err
	}
	for i, a := range fresh {
		a.claimed, a.Created, a.Sealed = true, true, &records[i]
	}
	return nil
}

// classify settles an attempt whose record id or idempotency key is taken.
// Sending a draft again repairs one that was set aside, so that stays undecided.
func (m *admitter) classify(a *attempt, items map[table.Key]table.Item) {
	item, taken := items[claimKey(m.org, a.id)]
	c, _, err := decode[claim](item)
	holder, keyTaken := items[idemKey(m.org, a.idempotencyKey)]
	switch {
	case err == nil && c.Digest != a.digest:
		a.Err = fmt.Errorf("%w: a different attestation is already recorded under this job id; use a new job id for new work", ErrConflict)
	case taken && !knownState(item.Tag):
		a.Err = fmt.Errorf("%w: item %s has no state", ErrDamaged, item.PK)
	case taken && item.Tag != setAside:
		a.claimed, a.Created, a.Err = err == nil, c.By == a.nonce, err
	case keyTaken && holder.Tag != a.id:
		a.Err = fmt.Errorf("%w: job %s already holds this idempotency key; use a new key for new work",
			ErrConflict, strings.TrimPrefix(holder.Tag, record.ExecutionID("")))
	}
}

// repoint puts a replayed draft that has waited long back in the inbox. Had its
// pointer been damaged, nothing else would ever seal it.
func (m *admitter) repoint(ctx context.Context, a *attempt, item table.Item) {
	if !a.claimed || item.Tag != pending {
		return
	}
	if c, _, _ := decode[claim](item); c.Ticket.age() > orphanAge {
		// This fails if it was sealed meanwhile. After any other failure, the next replay tries again.
		_ = table.CommitWhenFree(ctx, m.table, point(m.org, c.Ticket), check(item.Key, table.Unchanged(item)))
	}
}

// claims returns the drafts for fresh attempts, and the writes that go with their claims.
func (m *admitter) claims(fresh []*attempt, items map[table.Key]table.Item) (drafts []draft, writes []table.Write) {
	now := time.Now().UnixNano()
	for i, a := range fresh {
		left, earliest := a.order.unmet(m.org, items)
		place := ticket{max(now, earliest) + int64(i), a.id}
		c := claim{Ticket: place, Digest: a.digest, Host: a.host, By: a.nonce, Order: left}
		drafts = append(drafts, draft{c, a.draft, table.Unchanged(items[claimKey(m.org, a.id)])})
		if a.idempotencyKey != "" {
			key := idemKey(m.org, a.idempotencyKey)
			writes = append(writes, put(key, a.id, nil, table.Unchanged(items[key])))
		}
		for _, lookup := range a.lookups {
			writes = append(writes, put(table.Key{PK: lookupPK(m.org, lookup), SK: place.String()}, "", nil, table.Condition{}))
		}
	}
	return drafts, writes
}

// enqueue makes drafts durable. From then on nothing may refuse them, so the head is checked first.
func (m *admitter) enqueue(ctx context.Context, h head, fresh []*attempt, drafts []draft, writes []table.Write) error {
	if !m.cannotSign {
		ctx, cancel := context.WithTimeout(ctx, signTimeout)
		defer cancel()
		if err := m.checkHead(ctx, m.org, h); err != nil && !m.noteSigner(ctx, err) {
			return err
		}
	}
	for _, d := range drafts {
		writes = append(writes,
			put(claimKey(m.org, d.claim.Ticket.ID), pending, encode(d.claim, d.doc.Bytes()), d.was),
			point(m.org, d.claim.Ticket))
	}
	if err := m.table.Commit(ctx, writes...); err != nil {
		return err
	}
	for _, a := range fresh {
		a.claimed, a.Created = true, true
	}
	return nil
}

// noteSigner reports whether err is the signer's, in which case the sweep will seal.
func (m *admitter) noteSigner(ctx context.Context, err error) bool {
	if !signerFailed(err) {
		return false
	}
	if !errors.Is(ctx.Err(), context.Canceled) { // else its callers have left, which is no fault of the signer's
		m.log.ErrorContext(ctx, "sealing is delayed", "org", m.org, "error", err)
	}
	m.useInbox, m.cannotSign = true, true
	return true
}
