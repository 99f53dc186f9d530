package sample

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/localstack/bolt"
)

const tableFile = "table.db"

// WriteFolder makes a new data folder for countersign-local, with the org in it.
func WriteFolder(ctx context.Context, dir string, options Options) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return fmt.Errorf("%w; name a folder that is not there yet", err)
	}
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	if err := os.WriteFile(filepath.Join(dir, "signing.key"), base64.StdEncoding.AppendEncode(nil, seed[:]), 0o600); err != nil {
		return err
	}
	t, err := bolt.Open(filepath.Join(dir, tableFile))
	if err != nil {
		return err
	}
	_, err = Write(ctx, t, signer.Ring{Signer: signer.Local(seed)}, options)
	return errors.Join(err, t.Close())
}

// Index builds an org's views in a folder that is not being served, as the sweep would.
func Index(ctx context.Context, dir, org string) error {
	t, err := bolt.Open(filepath.Join(dir, tableFile))
	if err != nil {
		return err
	}
	chains := ledger.New(t, signer.Ring{}, slog.New(slog.DiscardHandler))
	return errors.Join(views.New(t, chains).Follow(ctx, []string{org}), t.Close())
}
