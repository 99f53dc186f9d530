package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/countersign/countersign/localstack/internal/sample"
	"github.com/countersign/countersign/localstack/server"
)

// sampleOrg returns a data folder whose org has a year of made-up history, and its views.
// A large one takes minutes, so BENCH_ORGS can name a folder that keeps them for other groups and runs.
func (b *bench) sampleOrg(records int) string {
	ctx, kept := context.Background(), cmp.Or(os.Getenv("BENCH_ORGS"), b.dir)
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
