package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/shared/keyset"
)

// retiredMark follows the key in its file, and then the keys that it replaced. One write thus makes a rotation.
const retiredMark = "retired:"

// A keyKind is how a folder holds its signing key.
type keyKind struct {
	file   string
	create func() (string, error)
	open   func(text string) (signer.Signer, error)
}

func (d dataDir) keyKind(ctx context.Context, o Options) (keyKind, error) {
	if !o.AWS {
		return keyKind{keyFile, randomKey(ed25519.SeedSize), d.localSigner}, nil
	}
	client, err := settings.KMS(ctx)
	explain := func(err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%w; check that KMS answers at AWS_ENDPOINT_URL, or set %s where it has no Ed25519 keys", err, signer.EnvSigningKey)
	}
	create := func() (string, error) {
		id, err := signer.CreateKMSKey(ctx, client)
		return id, explain(err)
	}
	open := func(id string) (signer.Signer, error) {
		remote := signer.KMS(client, id)
		_, err := remote.Key(ctx)
		return remote, explain(err)
	}
	return keyKind{kmsKeyFile, create, open}, err
}

func (d dataDir) localSigner(text string) (signer.Signer, error) {
	seed, err := signer.ParseSeed(text)
	if err != nil {
		// ParseSeed's remedy is a new key, which could not extend the chains here.
		return nil, fmt.Errorf("%s does not hold an Ed25519 key in base64; restore it from a backup", d.path(keyFile))
	}
	return signer.Local(seed), nil
}

// withOwnKey gives ring the folder's key, and the keys that the folder has retired.
func (d dataDir) withOwnKey(ctx context.Context, ring signer.Ring, o Options) (signer.Ring, error) {
	kind, err := d.keyKind(ctx, o)
	if err != nil {
		return ring, err
	}
	text, err := d.keep(kind.file, kind.create)
	if err != nil {
		return ring, err
	}
	key, list, _ := strings.Cut(text, retiredMark)
	ring.Signer, err = kind.open(strings.TrimSpace(key))
	if err != nil {
		return ring, err
	}
	retired, statements, err := signer.ParseRetired(list)
	ring.Retired, ring.Statements = append(retired, ring.Retired...), statements
	if err == nil {
		_, err = ring.Rotations(ctx)
	}
	if err != nil {
		return ring, fmt.Errorf("the retired keys in %s are damaged, or don't go with its key; restore it from a backup", d.path(kind.file))
	}
	return ring, nil
}

// RotateKey gives a folder that is not being served a new signing key, and returns that.
func RotateKey(ctx context.Context, o Options, withStatement bool) (keyset.Key, error) {
	if o.Data == "" {
		return keyset.Key{}, errors.New("--data is missing; name the folder that keeps the signing key")
	}
	if o.AWS {
		if err := requireEndpoint(); err != nil {
			return keyset.Key{}, err
		}
	}
	dir := dataDir(o.Data)
	kind, err := dir.keyKind(ctx, o)
	if err != nil {
		return keyset.Key{}, err
	}
	if _, err := os.Stat(dir.path(kind.file)); err != nil {
		return keyset.Key{}, fmt.Errorf("there is no key to rotate: %w; give --data, and --aws, as the control plane has them", err)
	}
	lock, err := dir.lock()
	if err != nil {
		return keyset.Key{}, err
	}
	defer lock.Close()

	ring, err := settings.Ring(ctx)
	if err != nil {
		return keyset.Key{}, err
	}
	if ring.Signer != nil {
		return keyset.Key{}, fmt.Errorf("%s or %s overrides the folder's key; unset it, or use `countersign-admin key rotate`",
			signer.EnvSigningKey, signer.EnvKMSKeyID)
	}
	ring, err = dir.withOwnKey(ctx, ring, o)
	if err != nil {
		return keyset.Key{}, err
	}
	return dir.replaceKey(ctx, kind, ring, withStatement)
}

func (d dataDir) replaceKey(ctx context.Context, kind keyKind, ring signer.Ring, withStatement bool) (keyset.Key, error) {
	old, err := ring.Set(ctx)
	if err != nil {
		return keyset.Key{}, err
	}
	list, err := signer.RetiredList(old)
	if err != nil {
		return keyset.Key{}, err
	}
	text, err := kind.create()
	if err != nil {
		return keyset.Key{}, err
	}
	next, err := kind.open(text)
	if err != nil {
		return keyset.Key{}, err
	}
	key, err := next.Key(ctx)
	if err == nil && withStatement {
		list, err = ring.Rotate(ctx, key, time.Now())
	}
	if err != nil {
		return keyset.Key{}, err
	}
	return key, d.write(kind.file, text+"\n"+retiredMark+" "+list)
}
