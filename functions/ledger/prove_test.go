package ledger_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// rfc6962 is the definition of the tree's hash, as the RFC gives it.
func rfc6962(leaves []string) proof.Hash {
	switch len(leaves) {
	case 0:
		return sha256.Sum256(nil)
	case 1:
		return sha256.Sum256([]byte("\x00" + leaves[0]))
	}
	k := 1 << (bits.Len(uint(len(leaves)-1)) - 1)
	left, right := rfc6962(leaves[:k]), rfc6962(leaves[k:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

func (w *world) checkpoint(l *ledger.Ledger) proof.Checkpoint {
	w.Helper()
	keys, _ := w.ring.Set(w.Context())
	c, err := l.Checkpoint(w.Context(), org)
	if err == nil {
		c, err = proof.Open(c.Note, keys, org)
	}
	if err != nil {
		w.Error(err)
	}
	return c
}

func TestEveryProofUpToAHundredRecords(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		reads := 0
		l := w.ledger(func(ctx context.Context, call *intercept.Call) error {
			reads += len(call.Keys)
			return call.Do(ctx)
		})
		checkpoints, leaves := []proof.Checkpoint{w.checkpoint(l)}, []string{}
		for i := range 100 {
			leaves = append(leaves, w.append(l, fmt.Sprint("job", i)).Sealed.Hash)
			checkpoints = append(checkpoints, w.checkpoint(l))
		}
		holds := func(what string, get func() ([]proof.Hash, error), check func([]proof.Hash) error) {
			reads = 0
			path, err := get()
			if err != nil || check(path) != nil || reads > 1+2*7 {
				w.Fatalf("%s: %v, %v, after %d reads", what, err, check(path), reads)
			}
			for i := range path {
				path[i][i] ^= 1
				if check(path) == nil {
					w.Fatalf("%s holds with hash %d changed", what, i)
				}
				path[i][i] ^= 1
			}
		}
		for size, c := range checkpoints {
			if c.Size != int64(size) || c.Root != rfc6962(leaves[:size]) {
				w.Fatalf("the checkpoint at %d is %+v", size, c)
			}
			for _, old := range checkpoints[:size+1] {
				n := old.Size
				holds(fmt.Sprint("consistency of ", n, " with ", size),
					func() ([]proof.Hash, error) { return l.Consistency(w.Context(), org, n, c.Size) },
					func(path []proof.Hash) error { return c.Extends(old, path) })
				if n > 0 {
					holds(fmt.Sprint("inclusion of ", n, " in ", size),
						func() ([]proof.Hash, error) { return l.Inclusion(w.Context(), org, n, c.Size) },
						func(path []proof.Hash) error { return c.Includes(n, leaves[n-1], path) })
				}
			}
		}
		for _, span := range [][2]int64{{-1, 5}, {6, 5}, {5, 101}} {
			_, inclusion := l.Inclusion(w.Context(), org, span[0], span[1])
			if _, err := l.Consistency(w.Context(), org, span[0], span[1]); !errors.Is(err, ledger.ErrRange) ||
				!errors.Is(inclusion, ledger.ErrRange) {
				w.Errorf("%v: %v, %v", span, inclusion, err)
			}
		}
	})
}

func TestAHeadIsSignedOnce(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var signatures atomic.Int64
		ask := func() (sizes []int64) {
			sizes = make([]int64, 16)
			var readers sync.WaitGroup
			for i := range sizes {
				readers.Go(func() {
					sizes[i] = w.checkpoint(w.ledger(w.slow, func(ctx context.Context, call *intercept.Call) error {
						if call.Op == intercept.Sign {
							signatures.Add(1)
						}
						return call.Do(ctx)
					})).Size
				})
			}
			readers.Wait()
			return slices.Compact(sizes)
		}
		for size := range int64(3) {
			if got := append(ask(), ask()...); !slices.Equal(got, []int64{size, size}) || signatures.Swap(0) != 1 {
				w.Errorf("at size %d got %v", size, got)
			}
			w.append(w.ledger(), fmt.Sprint("job", size))
		}

		if _, err := w.ledger(failing(intercept.Sign)).Checkpoint(w.Context(), org); !errors.Is(err, errInjected) {
			w.Errorf("with the signer down: %v", err)
		}
		first := w.checkpoint(w.ledger())
		item := w.items("CHECKPOINT#")[0]
		item.Data[len(item.Data)-9] ^= 1
		w.tamper(table.Put, item)
		old, _ := w.ring.Set(w.Context())
		if again := w.checkpoint(w.ledger()); string(again.Note) != string(first.Note) {
			w.Errorf("a damaged note was served: %s", again.Note)
		}
		w.ring = signer.Ring{Signer: signer.Local([32]byte{2}), Retired: old}
		if rotated := w.checkpoint(w.ledger()); rotated.KeyID == first.KeyID || rotated.Extends(first, nil) != nil {
			w.Errorf("after a rotation: %+v", rotated)
		}
		w.ring = signer.Ring{}
		if _, err := w.ledger().Checkpoint(w.Context(), org); !errors.Is(err, ledger.ErrUnsigned) {
			w.Errorf("with no key: %v", err)
		}
	})
}

func TestBundle(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		l := w.ledger()
		job := w.append(l, "job").Sealed
		w.append(l, "job_1")
		merge, _ := ledger.Merge(record.Merge{
			Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID("job", 1, 2), OrgID: org},
			JobID:  "job", OriginalRecordID: "ver_job", OriginalRecordHash: job.Hash,
		}, "")
		l.Append(w.Context(), org, merge)
		b, err := l.Bundle(w.Context(), org, "job", *job, false)
		text, _ := json.Marshal(b)
		keys, _ := w.ring.Set(w.Context())
		p, verifyErr := verify.Bundle(text, verify.Options{Keys: keys, Org: org})
		if err != nil || verifyErr != nil || len(p.Merges) != 1 || p.Checkpoint.Size != 3 {
			w.Errorf("%v, %v, %s", err, verifyErr, text)
		}
	})
}
