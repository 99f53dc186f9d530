package keyset

import (
	"encoding/base64"
	"errors"
	"fmt"
)

// A Rotation is the statement by which a signing key names the one that follows it.
type Rotation struct {
	// Old and New are JWK "x" values.
	Old string `json:"old"`
	New string `json:"new"`
	// SignedAt is an RFC 3339 time, and Signature the old key's of [Rotation.Message], in standard base64.
	SignedAt  string `json:"signed_at"`
	Signature string `json:"sig"`
}

// Message returns the bytes that are signed. They can't be mistaken for a record's hash or a checkpoint.
func (r Rotation) Message() []byte {
	return []byte("countersign/key-rotation/v1\n" + r.Old + "\n" + r.New + "\n" + r.SignedAt)
}

// Open checks the signature, and returns the two keys. Whether to trust the old one is the caller's question.
func (r Rotation) Open() (old, next Key, err error) {
	old, oldErr := FromX(r.Old)
	next, nextErr := FromX(r.New)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return Key{}, Key{}, fmt.Errorf("the rotation names a key that can't be read: %w", err)
	}
	sig, err := base64.StdEncoding.Strict().DecodeString(r.Signature)
	if err != nil || r.Old == r.New || !old.Verify(r.Message(), sig) {
		return Key{}, Key{}, errors.New("the old key did not sign this rotation to another")
	}
	return old, next, nil
}
