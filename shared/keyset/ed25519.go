package keyset

import (
	"errors"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519/extra/cache"
)

// Signatures are checked by curve25519-voi under crypto/ed25519's rules, which a
// test holds it to, except that keys of small order are refused. Batch
// verification would be faster still, but accepts a slightly different set, so
// that a verdict would depend on the path taken.
var (
	rules = &ed25519.Options{Verify: ed25519.VerifyOptionsStdLib}
	// A chain's signatures are by few keys, and preparing one costs a third of a check.
	prepared = cache.NewLRUCache(1024)
)

func prepare(public []byte) (*ed25519.ExpandedPublicKey, error) {
	var compressed curve.CompressedEdwardsY
	var point curve.EdwardsPoint
	_, err := compressed.SetBytes(public)
	if err != nil {
		return nil, errors.New("not an Ed25519 public key of 32 bytes")
	}
	if key := prepared.Get(&compressed); key != nil {
		return key, nil
	}
	if _, err := point.SetCompressedY(&compressed); err != nil {
		return nil, errors.New("not an Ed25519 public key: it is no point of the curve, so it was probably miscopied")
	}
	if point.IsSmallOrder() {
		return nil, errors.New("a weak Ed25519 public key, for which anyone can sign")
	}
	key, err := ed25519.NewExpandedPublicKey(public)
	if err == nil {
		prepared.Put(&compressed, key)
	}
	return key, err
}

// Verify reports whether sig is k's plain Ed25519 signature of message.
func (k Key) Verify(message, sig []byte) bool {
	key, err := prepare(k.Public)
	return err == nil && ed25519.VerifyExpandedWithOptions(key, message, sig, rules)
}
