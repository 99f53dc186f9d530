package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/countersign/countersign/localstack/internal/sample"
	"github.com/countersign/countersign/localstack/server"
)

// orgsVariable names the folder in which all groups find the sample orgs. A large one
// takes minutes to make, so a caller who sets it keeps them for later runs.
const orgsVariable = "BENCH_ORGS"

// sampleOrg returns a data folder whose org has a year of made-up history, and its views.
func (b *bench) sampleOrg(records int) string {
	ctx, kept := context.Background(), must(filepath.Abs(os.Getenv(orgsVariable)))
	dir := filepath.Join(kept, strconv.Itoa(records))
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		check(os.MkdirAll(kept, 0o700))
		unfinished := dir + ".new"
		check(os.RemoveAll(unfinished))
		check(sample.WriteFolder(ctx, unfinished, sample.Options{Org: server.DefaultOrg, Seed: 1, Records: records, Days: 365}))
		check(os.Rename(unfinished, dir))
	}
	check(sample.Index(ctx, dir, server.DefaultOrg))
	return dir
}

// sampleExport returns the files of a sample org's chain and of its keys.
func (b *bench) sampleExport(records int) (chain, keys string) {
	dir := b.sampleOrg(records)
	chain, keys = filepath.Join(dir, "export.jsonl"), filepath.Join(dir, "keys.json")
	if _, err := os.Stat(chain); errors.Is(err, fs.ErrNotExist) {
		p := b.serveFolder(dir)
		defer p.stop()
		check(os.WriteFile(keys, must(p.host.Keys.MarshalJSON()), 0o600))
		b.sh(fmt.Sprintf("countersign export > %q; sync", chain+".new"))
		check(os.Rename(chain+".new", chain))
	}
	return chain, keys
}
