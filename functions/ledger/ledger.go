// Package ledger keeps each org's chain. Whatever crashes, times out or is retried:
//
//  1. There is one record per (org, seq) and no gap, and a sealed record never changes.
//  2. There is one record per record id and per idempotency key.
//  3. What Append accepted is in the chain, or gets there with no further call.
//
// A lone writer reads the head, signs and commits. Among contending writers,
// whichever holds the org's lease seals a batch for all, and the others leave their drafts
// in a durable inbox. The lease only saves work: safety rests on the commit's conditions.
package ledger

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
)

var (
	// ErrConflict means that another attestation holds the job id or idempotency key.
	ErrConflict = errors.New("conflict")
	// ErrKeyDropped means that the deployment doesn't know the key of the chain's
	// newest signature, or has a key and was not told that the chain is unsigned.
	ErrKeyDropped = errors.New("the chain can't be extended")
	// ErrDamaged means that the table holds something that the ledger did not write.
	ErrDamaged = errors.New("the table is damaged")
	// ErrNotFound means that the org has no such record.
	ErrNotFound = errors.New("no such record")
)

// A Ledger is safe for concurrent use. Any number may share one table.
type Ledger struct {
	// Now gives each record's sealed_at. It may be replaced before the first call.
	Now func() time.Time

	table table.Table
	ring  signer.Ring
	log   *slog.Logger

	// trusted is the last head that this ledger signed or checked.
	trusted atomic.Pointer[headSignature]

	mu   sync.Mutex
	next map[string]*requestGroup // an org is present while a goroutine serves it
}

// New returns a ledger over t that signs with ring.
func New(t table.Table, ring signer.Ring, log *slog.Logger) *Ledger {
	return &Ledger{Now: time.Now, table: t, ring: ring, log: log, next: map[string]*requestGroup{}}
}

// Sealed is a record in the chain. Body is its canonical text.
type Sealed struct {
	Seq  int64
	Hash string
	Body []byte
}
