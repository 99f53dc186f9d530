package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
)

// signTimeout leaves a request time to queue its draft when KMS hangs.
const signTimeout = 4 * time.Second

// A signerError delays sealing. It never refuses a draft or sets one aside.
type signerError struct{ error }

func (e *signerError) Error() string { return "the signing key failed: " + e.error.Error() }
func (e *signerError) Unwrap() error { return e.error }

func signerFailed(err error) bool {
	_, failed := errors.AsType[*signerError](err)
	return failed
}

// A draft is a claimed, or about to be claimed, record.
type draft struct {
	claim claim
	doc   canon.Object
	// was is the condition under which its claim may be replaced.
	was table.Condition
}

// seal links drafts of any kind onto h and signs them. It returns the records
// and the writes that put them in the chain; until those commit, the records
// must not leave the process. The caller will add that many other writes.
//
// The links of any rotations that the org has missed go first. Where they would not fit the commit, they get one of their own.
func (l *Ledger) seal(ctx context.Context, org string, h head, drafts []draft, others int) ([]Sealed, []table.Write, error) {
	key, missed, err := l.keyFor(ctx, org, h)
	if err != nil || len(missed)+len(drafts) == 0 {
		return nil, nil, err
	}
	links, lookups, err := l.rotationLinks(org, missed)
	if err != nil {
		return nil, nil, err
	}
	if len(links) > 0 && !fitOneCommit(slices.Concat(links, drafts), len(lookups)+others) {
		next, _, writes, err := l.extend(ctx, org, h, key, links)
		if err == nil {
			err = table.CommitWhenFree(ctx, l.table, append(writes, lookups...)...)
		}
		if err != nil {
			return nil, nil, err
		}
		h, links, lookups = next, nil, nil
	}
	_, records, writes, err := l.extend(ctx, org, h, key, slices.Concat(links, drafts))
	if err != nil {
		return nil, nil, err
	}
	return records[len(links):], append(writes, lookups...), nil
}

// keyFor checks that the deployment may sign over h. It returns the key to sign with, and the rotations that the org has missed.
func (l *Ledger) keyFor(ctx context.Context, org string, h head) (keyset.Key, []keyset.Rotation, error) {
	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	if err := l.checkHead(ctx, org, h); err != nil {
		return keyset.Key{}, nil, err
	}
	return l.missedRotations(ctx, org, h)
}

func fitOneCommit(drafts []draft, others int) bool {
	size, left := 0, newRoom()
	for _, d := range drafts {
		size += d.doc.Size()
	}
	return left.take(2*len(drafts)+others, size)
}

// extend is seal for a head that has been checked. It also returns the new head.
func (l *Ledger) extend(ctx context.Context, org string, h head, key keyset.Key, drafts []draft) (head, []Sealed, []table.Write, error) {
	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	next, now := h, l.Now()
	if h.Seq == 0 && l.ring.Signer != nil {
		next.Origin = l.newOrigin(org)
	}
	docs, links := make([]canon.Object, len(drafts)), make([]link, len(drafts))
	for i, d := range drafts {
		var err error
		docs[i], err = record.Link(d.doc, next.Seq+1, next.Hash, now, l.ring.Signer != nil)
		if err != nil {
			return head{}, nil, nil, err
		}
		links[i] = link{Ticket: d.claim.Ticket, Hash: record.Hash(docs[i])}
		next, links[i].Tree, err = next.extend(links[i].Hash)
		if err != nil {
			return head{}, nil, nil, err
		}
	}

	if l.ring.Signer != nil {
		group, ctx := tasks.WithContext(ctx)
		for i := range docs {
			group.Go(func() error {
				sig, err := l.signWith(ctx, key, []byte(links[i].Hash))
				if err != nil {
					return err
				}
				if i == len(docs)-1 {
					next.KeyID, next.Sig = key.ID, sig
				}
				docs[i], err = record.Countersign(docs[i], record.NewSignature(key.ID, sig))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return head{}, nil, nil, err
		}
		l.trusted.Store(next.signature())
	}

	records, writes := make([]Sealed, len(drafts)), []table.Write{h.replace(org, next)}
	for i, d := range drafts {
		d.claim.Seq = h.Seq + int64(i) + 1
		records[i] = Sealed{d.claim.Seq, links[i].Hash, docs[i].Bytes()}
		writes = append(writes,
			put(recordKey(org, d.claim.Seq), "", encode(links[i], records[i].Body), absent),
			put(claimKey(org, d.claim.Ticket.ID), sealed, encode(d.claim, nil), d.was))
	}
	return next, records, writes, nil
}

// room counts drafts against the limits of one commit.
type room struct{ writes, bytes int }

// newRoom keeps back what the head and the lease take.
func newRoom() room { return room{table.MaxWrites - 2, table.MaxCommitSize - 16<<10} }

func (r *room) take(writes, size int) bool {
	size += writes << 10 // keys, headers and what sealing adds
	if writes > r.writes || size > r.bytes {
		return false
	}
	r.writes, r.bytes = r.writes-writes, r.bytes-size
	return true
}
