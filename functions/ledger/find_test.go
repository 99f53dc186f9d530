package ledger_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

var oldBlob, newBlob = treeNumber(1), treeNumber(2)

func changing(job string, paths ...string) record.Record {
	r := recordtest.Job(org, job)
	changes := make([]record.Change, len(paths))
	for i, path := range paths {
		changes[i] = record.Change{
			Path: path, Status: record.StatusModified,
			OldBlob: record.Known(oldBlob), Blob: record.Known(newBlob), Patch: record.Known(canon.Digest([]byte(path))),
		}
	}
	r.Subject.Changes, r.Subject.Patch = record.Known(changes), record.Known(canon.Digest([]byte(job)))
	return r
}

func (w *world) appendJobs(l *ledger.Ledger, jobs ...record.Record) {
	w.Helper()
	entries := make([]ledger.Entry, len(jobs))
	for i, r := range jobs {
		entries[i] = ledger.Execution(recordtest.Attest(r))
	}
	for _, result := range l.Append(w.Context(), org, entries...) {
		if result.Err != nil {
			w.Fatal(result.Err)
		}
	}
	time.Sleep(time.Second)
}

func (w *world) find(l *ledger.Ledger, keys ...wire.Key) ledger.Matches {
	w.Helper()
	m, err := l.Find(w.Context(), org, ledger.Search{Keys: keys})
	if err != nil {
		w.Fatal(err)
	}
	return m
}

func TestALargeJobIsIndexedInEachOfItsFolders(t *testing.T) {
	for seed := range uint64(6) {
		inWorld(t, seed, func(w *world) {
			folders := []string{"", "gen/", "src/a/", "src/b/deep/", "docs/"}
			var paths []string
			for i, folder := range folders {
				count := 1 + w.intN(3)
				if i == int(seed) {
					count = 200
				}
				for n := range count {
					paths = append(paths, fmt.Sprint(folder, "f", n))
				}
			}
			r, l, want := changing("large", paths...), w.ledger(), wire.IndexedFiles
			r.Intent.IdempotencyKey, r.Delivery.PRURL = record.Known("key"), record.Known("https://example.com/pull/1")
			if seed%2 == 0 {
				r.Execution.Host.Integrity, want = record.Known(record.IntegrityFailed), wire.IndexedRefusedFiles
			}
			w.appendJobs(l, r)
			found := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
				byBlob := len(w.find(l, wire.FileKey(path, newBlob)).Records)
				byPatch := len(w.find(l, wire.FileKey(path, canon.Digest([]byte(path)))).Records)
				if byOld := len(w.find(l, wire.FileKey(path, oldBlob)).Records); byBlob != byPatch || (byOld == 1) != (r.Refused() && byBlob == 1) {
					t.Errorf("seed %d: %s finds %d by blob, %d by patch and %d by old blob", seed, path, byBlob, byPatch, byOld)
				}
				return byBlob == 0
			})
			for _, folder := range folders {
				in := func(path string) bool { return strings.HasPrefix(path, folder+"f") }
				if len(found) != min(want, len(paths)) || !slices.ContainsFunc(found, in) {
					t.Errorf("seed %d: it is found by %q, want %d with one in %q", seed, found, want, folder)
				}
			}
		})
	}
}

func TestAJobThatRepeatsAKeyIsAcceptedAndFoundOnceItIsSealed(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.appendJobs(w.ledger(failing(intercept.Sign)), changing("twice", "a", "a"))
		key := wire.FileKey("a", newBlob)
		if m := w.find(w.ledger(), key); len(m.Records) != 0 || !slices.Equal(m.Unsealed, []wire.Key{key}) {
			t.Errorf("while it waits: %+v", m)
		}
		w.sweep()
		if m := w.find(w.ledger(), key); len(m.Records) != 1 || len(m.Unsealed) != 0 {
			t.Errorf("once sealed: %+v", m)
		}
	})
}

func TestASearchSaysWhatItLeftOutAndCostsTheSameInALargerOrg(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var reads atomic.Int64
		l := w.ledger(func(ctx context.Context, call *intercept.Call) error {
			reads.Add(int64(len(call.Keys) + call.Query.Limit))
			return call.Do(ctx)
		})
		rare, common, heavy := wire.FileKey("rare", newBlob), wire.FileKey("common", newBlob), wire.FileKey("heavy", newBlob)
		cost := func() int64 {
			reads.Store(0)
			if m := w.find(l, rare); len(m.Records) != 1 || len(m.Cut) != 0 {
				t.Fatalf("got %+v", m)
			}
			return reads.Load()
		}
		w.appendJobs(l, changing("first", "rare", "common"))
		before := cost()
		var jobs []record.Record
		for i := range wire.MaxPerKey + 45 {
			r := changing(fmt.Sprint("job", i), "common")
			if i >= wire.MaxPerKey {
				r = changing(r.JobID, "heavy")
				r.Intent.Task = record.Known(strings.Repeat("x", 60<<10))
			}
			jobs = append(jobs, r)
		}
		w.appendJobs(l, jobs...)
		if after := cost(); after != before {
			t.Errorf("it read %d items, and then %d", before, after)
		}
		m := w.find(l, common, heavy, rare)
		hasOldest := slices.ContainsFunc(m.Records, func(r ledger.Sealed) bool { return r.Seq == 1 })
		if len(m.Records) != wire.MaxPerKey || hasOldest || fmt.Sprint(m.Cut, m.Rest) != fmt.Sprint([]any{common}, []any{heavy, rare}) {
			t.Errorf("got %d records, cut %v, rest %v", len(m.Records), m.Cut, m.Rest)
		}
		m = w.find(l, m.Rest...)
		if len(m.Records) == 0 || fmt.Sprint(m.Cut, m.Rest) != fmt.Sprint([]any{heavy}, []any{rare}) {
			t.Errorf("then %d records, cut %v, rest %v", len(m.Records), m.Cut, m.Rest)
		}
	})
}

func TestNamesAreTheSameInWhateverOrderTheyWereSeen(t *testing.T) {
	for seed := range uint64(20) {
		inWorld(t, seed, func(w *world) {
			// Repository 1 was r0, r1 and then r2. Then repository 2 gave up r3 and took r1.
			var writers sync.WaitGroup
			for at, seen := range [][2]int{{1, 0}, {1, 1}, {1, 2}, {2, 3}, {2, 1}} {
				s := ledger.Sighting{RepoID: int64(seen[0]), Repo: repoNumber(seen[1]), At: time.Unix(int64(at), 0)}
				for range 2 {
					writers.Go(func() {
						if err := w.ledger(w.slow).NoteNames(w.Context(), org, s); err != nil {
							t.Error(err)
						}
					})
				}
			}
			writers.Wait()
			for name, want := range map[int][]string{2: {repoNumber(0)}, 1: {repoNumber(3)}, 9: nil} {
				got, err := w.ledger().Names(w.Context(), org, strings.ToUpper(repoNumber(name)), 0)
				if err != nil || !slices.Equal(got.Earlier, want) {
					t.Errorf("seed %d: r%d was %v, want %v: %v", seed, name, got.Earlier, want, err)
				}
			}
		})
	}
}

func TestAForkWithALivePullRequestStaysReadable(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		l, repo := w.ledger(), repoNumber(0)
		for n := range 131 {
			owner := fmt.Sprint("user", n%130)
			seen := ledger.Sighting{RepoID: 1, Repo: repo, Fork: "example.com/" + owner + "/r", Author: owner}
			if err := l.NoteNames(w.Context(), org, seen); err != nil {
				t.Fatal(err)
			}
		}
		repos, err := l.ReadableBy(w.Context(), org, repo, 1)
		if err != nil || len(repos) != 21 || repos[1] != "example.com/user0/r" {
			t.Errorf("got %v, %v", repos, err)
		}
	})
}
