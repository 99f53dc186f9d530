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
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/tabletest"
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
	// Made in memory and then stored in order of key, a large org takes a fraction of the time.
	memory := tabletest.NewMemory()
	if _, err := Write(ctx, memory, signer.Ring{Signer: signer.Local(seed)}, options); err != nil {
		return err
	}
	t, err := bolt.Open(filepath.Join(dir, tableFile))
	if err != nil {
		return err
	}
	return errors.Join(store(ctx, t, memory.Dump()), t.Close())
}

func store(ctx context.Context, t *bolt.Table, items []table.Item) error {
	var commits errgroup.Group
	commits.SetLimit(128) // those that wait together share a sync
	for some := range slices.Chunk(items, table.MaxWrites) {
		commits.Go(func() error {
			writes := make([]table.Write, len(some))
			for i, item := range some {
				writes[i].Item = item
			}
			return t.Commit(ctx, writes...)
		})
	}
	return commits.Wait()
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
