package ledger

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/proof"
)

// A head is the end of an org's chain. The zero head is an empty chain.
type head struct {
	Seq  int64  `json:"seq"`
	Hash string `json:"hash"`
	// KeyID and Sig are the newest record's signature, unless it is unsigned.
	KeyID string `json:"kid,omitzero"`
	Sig   []byte `json:"sig,omitzero"`
	// Frontier is that of the Merkle tree.
	Frontier []proof.Hash `json:"frontier"`
}

type headSignature struct{ hash, keyID, sig string }

func (h head) signature() *headSignature { return &headSignature{h.Hash, h.KeyID, string(h.Sig)} }

func (h head) tag() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

func headOf(org string, items map[table.Key]table.Item) (head, error) {
	item, ok := items[headKey(org)]
	if !ok {
		return head{}, nil
	}
	h, _, err := decode[head](item)
	if err == nil && (h.Seq < 1 || h.Seq >= 1<<53 || !canon.IsDigest(h.Hash) || item.Tag != h.tag() || !h.tree().Valid()) {
		err = fmt.Errorf("%w: the head of org %s contradicts itself", ErrDamaged, org)
	}
	return h, err
}

// unmoved is the condition that the chain still ends at h.
func (h head) unmoved() table.Condition {
	if h.Seq == 0 {
		return absent
	}
	return table.Condition{Tag: h.tag()}
}

// replace returns the write that moves the chain's end from h to next.
func (h head) replace(org string, next head) table.Write {
	return put(headKey(org), next.tag(), encode(next, nil), h.unmoved())
}

func (h head) tree() proof.Tree { return proof.Tree{Size: h.Seq, Frontier: h.Frontier} }

// extend returns the head after one more record, as yet unsigned, and the tree
// hashes that the record completes.
func (h head) extend(hash string) (head, []proof.Hash, error) {
	tree, completed, err := h.tree().Append(hash)
	return head{Seq: tree.Size, Hash: hash, Frontier: tree.Frontier}, completed, err
}

func (l *Ledger) head(ctx context.Context, org string) (head, error) {
	items, err := l.table.Get(ctx, headKey(org))
	if err != nil {
		return head{}, err
	}
	return headOf(org, items)
}

// checkHead keeps a signature from being laid over a head that somebody with
// access to the table made up, or over one that verifiers could no longer check.
// Only the deployment's settings can tell an honest unsigned head from a forged one.
func (l *Ledger) checkHead(ctx context.Context, org string, h head) error {
	if h.Seq > 0 && h.KeyID == "" && l.ring.AlwaysSigned {
		return fmt.Errorf("%w: the head of org %s is unsigned, and this deployment has always signed", ErrDamaged, org)
	}
	if trusted := l.trusted.Load(); h.KeyID == "" || trusted != nil && *trusted == *h.signature() {
		return nil
	}
	keys, err := l.ring.Set(ctx)
	if err != nil {
		return &signerError{err}
	}
	key, ok := keys.Find(h.KeyID)
	if !ok {
		return fmt.Errorf("%w: its newest record is signed with key %.64q, which this deployment no longer has. "+
			"The operator must put that key back, as the signing key or by adding its x value to KIWI_VER_RETIRED_KEYS", ErrKeyDropped, h.KeyID)
	}
	if l.ring.Signer == nil {
		return fmt.Errorf("%w: it is signed, and this deployment has no signing key. "+
			"The operator must set KIWI_VER_KMS_KEY_ID or KIWI_VER_SIGNING_KEY", ErrKeyDropped)
	}
	if !key.Verify([]byte(h.Hash), h.Sig) {
		return fmt.Errorf("%w: the signature on the head of org %s does not verify", ErrDamaged, org)
	}
	l.trusted.Store(h.signature())
	return nil
}
