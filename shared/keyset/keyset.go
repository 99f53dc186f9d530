// Package keyset holds Ed25519 public keys, their JSON Web Key Set form, and
// the one signature check that every path uses.
package keyset

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/saved"
)

// MaxSize is the most bytes that a key set may take: room for some 50,000 hosts.
const MaxSize = 16 << 20

// A Key is a public key and the name that signatures give it.
type Key struct {
	// ID is the RFC 7638 thumbprint, unless a key set file named the key otherwise.
	ID     string
	Public ed25519.PublicKey
	// Retired is set for a key that has been replaced. What it signed before then still verifies.
	Retired bool
	// Rotation is the statement that names this key, if one does. Reading a key set does not check it.
	Rotation *Rotation
}

// New checks a public key and names it by its thumbprint.
func New(public []byte) (Key, error) {
	if _, err := prepare(public); err != nil {
		return Key{}, err
	}
	key := Key{Public: public}
	sum := sha256.Sum256([]byte(`{"crv":"Ed25519","kty":"OKP","x":"` + key.X() + `"}`))
	key.ID = base64.RawURLEncoding.EncodeToString(sum[:])
	return key, nil
}

// FromX reads a key from its JWK "x" value.
func FromX(x string) (Key, error) { return decode(base64.RawURLEncoding, x, "unpadded base64url") }

// FromBase64 reads a key as records write a daemon's.
func FromBase64(s string) (Key, error) { return decode(base64.StdEncoding, s, "standard base64") }

func decode(encoding *base64.Encoding, text, name string) (Key, error) {
	public, err := encoding.DecodeString(text)
	if err != nil || encoding.EncodeToString(public) != text {
		return Key{}, errors.New("the public key is not in " + name)
	}
	return New(public)
}

// X returns the key's JWK "x" value.
func (k Key) X() string { return base64.RawURLEncoding.EncodeToString(k.Public) }

// Base64 returns the key as records write a daemon's.
func (k Key) Base64() string { return base64.StdEncoding.EncodeToString(k.Public) }

// A Set is a list of trusted keys. Its JSON is a JSON Web Key Set.
type Set []Key

// Find returns the key with that id.
func (s Set) Find(id string) (Key, bool) {
	for _, key := range s {
		if key.ID == id {
			return key, true
		}
	}
	return Key{}, false
}

// Has reports whether the set holds that public key, under any name.
func (s Set) Has(key Key) bool { return s.index(key) >= 0 }

func (s Set) index(key Key) int {
	return slices.IndexFunc(s, func(k Key) bool { return k.Public.Equal(key.Public) })
}

type jwk struct {
	Kid      string    `json:"kid"`
	Kty      string    `json:"kty"`
	Crv      string    `json:"crv"`
	X        string    `json:"x"`
	Use      string    `json:"use"`
	Alg      string    `json:"alg"`
	Retired  bool      `json:"retired,omitzero"`
	Rotation *Rotation `json:"rotation,omitzero"`
}

type jwks struct {
	Keys []jwk `json:"keys"`
}

// MarshalJSON writes the JSON Web Key Set.
func (s Set) MarshalJSON() ([]byte, error) {
	var doc jwks
	for _, key := range s {
		doc.Keys = append(doc.Keys, jwk{key.ID, "OKP", "Ed25519", key.X(), "sig", "EdDSA", key.Retired, key.Rotation})
	}
	return json.Marshal(doc)
}

// UnmarshalJSON reads a JSON Web Key Set. It skips keys of other types, as RFC 7517 asks, unless that leaves none.
func (s *Set) UnmarshalJSON(data []byte) error {
	var doc jwks
	err := json.Unmarshal(data, &doc)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not a key set: not valid JSON at byte %d: %w; %s", syntax.ByteOffset, syntax.Err, saved.GetAgain)
	}
	if err != nil {
		return fmt.Errorf("not a key set: %w", err)
	}
	if doc.Keys == nil {
		return errors.New(`not a key set: it has no list of "keys"; a key set is {"keys":[…]}`)
	}
	set, seen := make(Set, 0, len(doc.Keys)), map[string]string{}
	for i, entry := range doc.Keys {
		if entry.Kty != "OKP" || entry.Crv != "Ed25519" {
			continue
		}
		key, err := FromX(entry.X)
		if err != nil {
			return fmt.Errorf("key %d of the key set: %w", i+1, err)
		}
		if entry.Kid == "unknown" {
			return fmt.Errorf(`key %d of the key set is named "unknown", which is never a key`, i+1)
		}
		key.ID, key.Retired, key.Rotation = cmp.Or(entry.Kid, key.ID), entry.Retired, entry.Rotation
		if x, ok := seen[key.ID]; ok && x != entry.X {
			return fmt.Errorf("the key set has two different keys named %.80q", key.ID)
		}
		seen[key.ID] = entry.X
		set = append(set, key)
	}
	if len(set) == 0 && len(doc.Keys) > 0 {
		return errors.New("key 1 of the key set is not an Ed25519 key (kty OKP, crv Ed25519), and neither is any other")
	}
	*s = set
	return nil
}

// Read reads a key set from a file or a response.
func Read(r io.Reader) (Set, error) {
	text, err := saved.ReadAll(r, MaxSize)
	if err != nil {
		return nil, fmt.Errorf("reading the key set: %w", err)
	}
	if err := cmp.Or(saved.Misplaced(text, saved.KeySet), saved.CheckCount(text)); err != nil {
		return nil, fmt.Errorf("not a key set: %w", err)
	}
	if first, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue(); err == nil && len(first) < len(bytes.TrimSpace(text)) {
		return nil, errors.New("not a key set: more follows the key set; put all the keys in one list")
	}
	var set Set
	err = set.UnmarshalJSON(text)
	return set, err
}
