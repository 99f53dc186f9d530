// Package vault encrypts the secrets that the control plane must be able to
// read back, so that a copy of the table reveals none.
package vault

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"sync"
)

// A Key binds each ciphertext to an org, so one copied to another org's item doesn't decrypt.
type Key interface {
	Encrypt(ctx context.Context, org string, secret []byte) ([]byte, error)
	Decrypt(ctx context.Context, org string, ciphertext []byte) ([]byte, error)
}

// KeySize is the length of a [Local] key.
const KeySize = 32

type local struct{ aead cipher.AEAD }

// Local returns an AES-256-GCM key held in this process.
func Local(key [KeySize]byte) Key {
	block, _ := aes.NewCipher(key[:])              // the size is one of AES's
	aead, _ := cipher.NewGCMWithRandomNonce(block) // the cipher is AES
	return local{aead}
}

func (l local) Encrypt(_ context.Context, org string, secret []byte) ([]byte, error) {
	return l.aead.Seal(nil, nil, secret, []byte(org)), nil
}

func (l local) Decrypt(_ context.Context, org string, ciphertext []byte) ([]byte, error) {
	secret, err := l.aead.Open(nil, nil, ciphertext, []byte(org))
	if err != nil {
		return nil, fmt.Errorf("the secret was not encrypted for this org under this key: %w", err)
	}
	return secret, nil
}

type cached struct {
	Key
	secrets sync.Map // {org, ciphertext} to the secret
}

// Cached remembers what key decrypts, so that a running process rides out the
// key's outage. Whether a secret still counts is for the table to say.
func Cached(key Key) Key { return &cached{Key: key} }

func (c *cached) Decrypt(ctx context.Context, org string, ciphertext []byte) ([]byte, error) {
	id := [2]string{org, string(ciphertext)}
	if secret, ok := c.secrets.Load(id); ok {
		return []byte(secret.(string)), nil
	}
	secret, err := c.Key.Decrypt(ctx, org, ciphertext)
	if err == nil {
		c.secrets.Store(id, string(secret))
	}
	return secret, err
}
