package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/functions/signer"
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
	// Origin is what the settings gave when the chain began, if that is known.
	Origin string `json:"origin,omitzero"`
}

type headSignature struct{ hash, keyID, sig string }

func (h head) signature() *headSignature { return &headSignature{h.Hash, h.KeyID, string(h.Sig)} }

func (h head) unsigned() bool { return h.Seq > 0 && h.KeyID == "" }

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
	return head{Seq: tree.Size, Hash: hash, Frontier: tree.Frontier, Origin: h.Origin}, completed, err
}

func (l *Ledger) head(ctx context.Context, org string) (head, error) {
	items, err := l.table.Get(ctx, headKey(org))
	if err != nil {
		return head{}, err
	}
	return headOf(org, items)
}

// UnsignedHeads returns the hash of each org's newest record, where that is
// unsigned. A deployment that is getting its first key adopts these.
func UnsignedHeads(ctx context.Context, t table.Table, orgs ...string) (hashes []string, err error) {
	heads, err := headsOf(ctx, t, orgs)
	for _, org := range orgs {
		if heads[org].unsigned() {
			hashes = append(hashes, heads[org].Hash)
		}
	}
	return hashes, err
}

// headsOf leaves out the heads that are damaged.
func headsOf(ctx context.Context, t table.Table, orgs []string) (map[string]head, error) {
	keys := make([]table.Key, len(orgs))
	for i, org := range orgs {
		keys[i] = headKey(org)
	}
	items, err := t.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	heads := map[string]head{}
	for _, org := range orgs {
		if h, damaged := headOf(org, items); damaged == nil {
			heads[org] = h
		}
	}
	return heads, nil
}

// checkHead keeps a signature from being laid over a head that somebody with
// access to the table made up, or over one that verifiers could no longer check.
// Only the deployment's settings can tell an honest unsigned head from a forged one.
func (l *Ledger) checkHead(ctx context.Context, org string, h head) error {
	if h.unsigned() && l.ring.Signer != nil && !slices.Contains(l.ring.Adopted, h.Hash) {
		return fmt.Errorf("%w: its newest record is unsigned. Unless this deployment has just got its first key, somebody rewrote the table. "+
			"If it has, the operator must check the org's export and add %s to %s", ErrKeyDropped, h.Hash, signer.EnvAdopt)
	}
	if trusted := l.trusted.Load(); h.KeyID == "" || trusted != nil && *trusted == *h.signature() {
		return nil
	}
	keys, err := l.keys(ctx)
	if err != nil {
		return err
	}
	key, ok := keys.Find(h.KeyID)
	if !ok {
		return fmt.Errorf("%w: its newest record is signed with key %.64q, which this deployment does not have. "+
			"If a rotation is being deployed, try again. Otherwise the operator must put that key back, "+
			"as the signing key or by adding its x value to KIWI_VER_RETIRED_KEYS", ErrKeyDropped, h.KeyID)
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
