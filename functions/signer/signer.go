// Package signer holds the control plane's signing key and the public keys
// that it has retired.
package signer

import (
	"context"
	"crypto/ed25519"

	"github.com/countersign/countersign/shared/keyset"
)

// A Signer makes plain Ed25519 signatures of messages of at most 4,096 bytes.
type Signer interface {
	// Key returns the current public key.
	Key(ctx context.Context) (keyset.Key, error)
	// Sign returns a signature and the key that made it.
	Sign(ctx context.Context, message []byte) (keyset.Key, []byte, error)
}

// A Ring is a deployment's keys. With a nil Signer, records are unsigned.
type Ring struct {
	Signer  Signer
	Retired keyset.Set
	// Statements are as [ParseRetired] gives them. [Ring.Rotations] completes and checks them.
	Statements []keyset.Rotation
	// Origin is the name under which a new org's checkpoints are signed; empty for the default.
	Origin string
	// Adopted holds the hash of each org's newest record from before the deployment
	// had a key. Any other unsigned record at the end of a chain is a forgery.
	Adopted []string
}

// Set returns the key set to publish and to trust: the current key first.
func (r Ring) Set(ctx context.Context) (keyset.Set, error) {
	rotations, err := r.Rotations(ctx)
	if err != nil {
		return nil, err
	}
	set := keyset.Set{}
	if r.Signer != nil {
		key, err := r.Signer.Key(ctx)
		if err != nil {
			return nil, err
		}
		set = append(set, key)
	}
	for _, key := range r.Retired {
		if _, listed := set.Find(key.ID); !listed {
			key.Retired, key.Rotation = true, nil
			set = append(set, key)
		}
	}
	for i := range rotations {
		set[i].Rotation = &rotations[len(rotations)-1-i]
	}
	return set, nil
}

type local struct {
	private ed25519.PrivateKey
	key     keyset.Key
}

// Local returns a signer over a key held in memory, from its 32-byte seed.
func Local(seed [ed25519.SeedSize]byte) Signer {
	private := ed25519.NewKeyFromSeed(seed[:])
	key, _ := keyset.New(private.Public().(ed25519.PublicKey)) // a derived key is never weak
	return local{private, key}
}

func (l local) Key(context.Context) (keyset.Key, error) { return l.key, nil }

func (l local) Sign(_ context.Context, message []byte) (keyset.Key, []byte, error) {
	return l.key, ed25519.Sign(l.private, message), nil
}
