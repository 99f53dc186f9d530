package state

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/keyset"
)

// Key returns the daemon's key, making it on first use.
func (h Home) Key() (ed25519.PrivateKey, error) { return h.ensureKey(h.keyFile()) }

// NextKey returns the key under which an enrolled host enrols afresh. It is
// kept, so that a retry enrols the same daemon, and [Home.SigningKey] puts it in
// the old key's place once the enrolment names it.
func (h Home) NextKey() (ed25519.PrivateKey, error) { return h.ensureKey(h.nextKeyFile()) }

// SigningKey returns the key that e names. It never makes one, and gives
// [ErrReplacing] while the control plane may no longer accept that key.
func (h Home) SigningKey(e *Enrolment) (ed25519.PrivateKey, error) {
	key, err := h.enrolledKey(e)
	if err == nil && h.Replacing() {
		return nil, ErrReplacing
	}
	return key, err
}

func (h Home) enrolledKey(e *Enrolment) (ed25519.PrivateKey, error) {
	unlock, err := h.Lock("key")
	if err != nil {
		return nil, err
	}
	defer unlock()
	for _, path := range []string{h.nextKeyFile(), h.replacementFile()} {
		if next, err := readKey(path); err == nil && PublicKey(next) == e.PublicKey {
			if err := os.Rename(path, h.keyFile()); err != nil {
				return nil, unwritable(err)
			}
			return next, durable.SyncDir(h.Secrets())
		}
	}
	key, err := readKey(h.keyFile())
	if err == nil && PublicKey(key) != e.PublicKey {
		err = fmt.Errorf("%s is not the key that this host enrolled", h.keyFile())
	}
	if err != nil {
		return nil, fmt.Errorf("can't sign: %w; restore it, or enrol afresh with `countersign enroll --force INVITE`", err)
	}
	return key, nil
}

// PublicKey returns key's public half as records write it.
func PublicKey(key ed25519.PrivateKey) string {
	return keyset.Key{Public: key.Public().(ed25519.PublicKey)}.Base64()
}

func (h Home) ensureKey(path string) (ed25519.PrivateKey, error) {
	unlock, err := h.Lock("key")
	if err != nil {
		return nil, err
	}
	defer unlock()
	key, err := readKey(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if _, key, err = ed25519.GenerateKey(nil); err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, h.writeSecret(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func readKey(path string) (ed25519.PrivateKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is damaged: it is not an Ed25519 key in PKCS #8 PEM", path)
}
