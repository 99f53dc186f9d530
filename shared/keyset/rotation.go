package keyset

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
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

// Follow returns s, and then the keys of published to which a chain of statements leads from one in s. It trusts
// nothing else in published. Each key that signed such a statement is marked as retired.
// One that s has retired already, by a mark or a statement, names nobody: s has its true successor, and it may have been stolen.
func (s Set) Follow(published Set) Set {
	byOld := map[string][]*Rotation{}
	for _, key := range published {
		if r := key.Rotation; r != nil && r.New == key.X() {
			byOld[r.Old] = append(byOld[r.Old], r)
		}
	}
	trusted := slices.Clone(s)
	for i := 0; i < len(trusted); i++ {
		if trusted[i].Retired || s.hasStatementBy(trusted[i]) {
			trusted[i].Retired = true
			continue
		}
		for _, r := range byOld[trusted[i].X()] {
			_, next, err := r.Open()
			if err != nil {
				continue
			}
			trusted[i].Retired, next.Rotation = true, r
			if !trusted.Has(next) {
				trusted = append(trusted, next)
			}
		}
	}
	return trusted
}

func (s Set) hasStatementBy(old Key) bool {
	return slices.ContainsFunc(s, func(key Key) bool {
		if key.Rotation == nil || key.Rotation.Old != old.X() {
			return false
		}
		_, _, err := key.Rotation.Open()
		return err == nil
	})
}
