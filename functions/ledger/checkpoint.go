package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
)

// ErrUnsigned means that a deployment with no signing key has no checkpoints.
var ErrUnsigned = errors.New("this control plane has no signing key, so it has no checkpoints or bundles")

// signing marks a stored checkpoint while somebody signs the next, until that time in Unix milliseconds.
type signing struct {
	Until int64 `json:"until"`
}

// Checkpoint returns a checkpoint that covers all that was sealed before the
// call. A head is signed on the first request for it, once, and then stored.
func (l *Ledger) Checkpoint(ctx context.Context, org string) (proof.Checkpoint, error) {
	if l.ring.Signer == nil {
		return proof.Checkpoint{}, ErrUnsigned
	}
	keys, err := l.keys(ctx)
	if err != nil {
		return proof.Checkpoint{}, err
	}
	var retry table.Backoff
	for needed := int64(-1); ; {
		items, err := l.table.Get(ctx, headKey(org), checkpointKey(org), originKey(org))
		if err != nil {
			return proof.Checkpoint{}, err
		}
		h, err := headOf(org, items)
		if err != nil {
			return proof.Checkpoint{}, err
		}
		if needed < 0 {
			needed = h.Seq
		}
		item := items[checkpointKey(org)]
		mark, note, _ := decode[signing](item) // one that is missing or damaged is signed afresh
		kept := items[originKey(org)]
		origin := l.originOf(org, kept, note, h)
		stored, err := proof.Open(note, keys[:1], org)
		root, _ := h.tree().Root() // headOf has checked the frontier
		if err == nil && stored.Origin == origin && stored.Size >= needed && (stored.Size < h.Seq || stored.Root == root) {
			return stored, nil
		}
		if running(mark.Until) {
			if !table.Sleep(ctx, firstPoll) {
				return proof.Checkpoint{}, ctx.Err()
			}
			continue
		}
		mark.Until = time.Now().Add(2 * leaseTime).UnixMilli()
		writes := []table.Write{put(checkpointKey(org), rand.Text(), encode(mark, stored.Note), table.Unchanged(item))}
		if string(kept.Data) != origin {
			writes = append(writes, put(originKey(org), rand.Text(), []byte(origin), table.Unchanged(kept)))
		}
		err = l.table.Commit(ctx, writes...)
		if err == nil {
			return l.signCheckpoint(ctx, org, origin, h)
		}
		if !retry.Wait(ctx) {
			return proof.Checkpoint{}, err
		}
	}
}

func (l *Ledger) signCheckpoint(ctx context.Context, org, origin string, h head) (signed proof.Checkpoint, err error) {
	limited, cancel := context.WithTimeout(ctx, signTimeout)
	defer cancel()
	key, _, err := l.keyFor(limited, org, h)
	if err == nil {
		signed, err = proof.Sign(origin, h.tree(), func(text []byte) (keyset.Key, []byte, error) {
			sig, err := l.signWith(limited, key, text)
			return key, sig, err
		})
	}
	// This also lifts the mark after a failure. Were it lost, the next request would only sign again.
	_ = table.CommitWhenFree(ctx, l.table, put(checkpointKey(org), rand.Text(), encode(signing{}, signed.Note), table.Condition{}))
	return signed, err
}
