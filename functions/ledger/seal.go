package ledger

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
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
// must not leave the process.
func (l *Ledger) seal(ctx context.Context, org string, h head, drafts []draft) ([]Sealed, []table.Write, error) {
	ctx, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	if err := l.checkHead(ctx, org, h); err != nil {
		return nil, nil, err
	}

	next, now := h, time.Now()
	docs, links := make([]canon.Object, len(drafts)), make([]link, len(drafts))
	for i, d := range drafts {
		var err error
		docs[i], err = record.Link(d.doc, next.Seq+1, next.Hash, now, l.ring.Signer != nil)
		if err != nil {
			return nil, nil, err
		}
		links[i] = link{Ticket: d.claim.Ticket, Hash: record.Hash(docs[i])}
		next, links[i].Tree, err = next.extend(links[i].Hash)
		if err != nil {
			return nil, nil, err
		}
	}

	if l.ring.Signer != nil {
		group, ctx := errgroup.WithContext(ctx)
		for i := range docs {
			group.Go(func() error {
				key, sig, err := l.ring.Signer.Sign(ctx, []byte(links[i].Hash))
				if err != nil {
					return &signerError{err}
				}
				if i == len(docs)-1 {
					next.KeyID, next.Sig = key.ID, sig
				}
				docs[i], err = record.Countersign(docs[i], record.NewSignature(key.ID, sig))
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, nil, err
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
	return records, writes, nil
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
