package ledger_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

func repoNumber(n int) string { return fmt.Sprint("example.com/acme/r", n) }
func treeNumber(n int) string { return strings.Repeat(fmt.Sprint(n), 40) }

// appendIn seals n jobs, each of the repository and tree that place chooses.
func (w *world) appendIn(prefix string, n int, place func() (repo, tree int)) {
	entries := make([]ledger.Entry, n)
	for i := range entries {
		r := recordtest.Job(org, fmt.Sprint(prefix, i))
		repo, tree := place()
		r.Subject.Repo, r.Subject.HeadTree = record.Known(repoNumber(repo)), record.Known(treeNumber(tree))
		entries[i] = ledger.Execution(recordtest.Attest(r))
	}
	for _, result := range w.ledger().Append(w.Context(), org, entries...) {
		if result.Sealed == nil {
			w.Fatalf("got %+v", result)
		}
	}
	time.Sleep(time.Second)
}

func (w *world) listAll(l *ledger.Ledger, q ledger.Query) (all []ledger.Sealed) {
	for {
		page, err := l.Page(w.Context(), org, q)
		if err != nil || page.Next != 0 && len(page.Records) != q.Limit || q.Cursor != 0 && len(page.Records) == 0 {
			w.Fatalf("%+v gave %d records, next %d, %v", q, len(page.Records), page.Next, err)
		}
		all, q.Cursor = append(all, page.Records...), page.Next
		if q.Cursor == 0 {
			return all
		}
	}
}

func TestAListingWithinRepositoriesIsTheWholeOneLessTheOthers(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.appendIn("job", 300, func() (int, int) { return w.intN(1 + w.intN(6)), w.intN(1 + w.intN(4)) })
		l := w.ledger()
		for range 60 {
			q := ledger.Query{By: ledger.ByTree(treeNumber(w.intN(5))), Limit: 1 + w.intN(40), Descending: w.intN(2) == 0}
			whole := q
			if w.intN(4) == 0 {
				q.By, whole.By = ledger.Lookup{}, ledger.ByHost(recordtest.Job(org, "j").Execution.DaemonID.String())
			}
			for range 1 + w.intN(4) {
				q.Repos = append(q.Repos, repoNumber(w.intN(7)))
			}
			want := slices.DeleteFunc(w.listAll(l, whole), func(r ledger.Sealed) bool {
				return !slices.ContainsFunc(q.Repos, func(repo string) bool { return strings.Contains(string(r.Body), repo) })
			})
			if got := w.listAll(l, q); !slices.EqualFunc(got, want, func(a, b ledger.Sealed) bool { return a.Seq == b.Seq }) {
				t.Fatalf("%+v gave %d records, want %d", q, len(got), len(want))
			}
		}
	})
}

func TestOtherRepositoriesAddNothingToAListingsCost(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var reads atomic.Int64
		l := w.ledger(func(ctx context.Context, call *intercept.Call) error {
			reads.Add(int64(len(call.Keys) + call.Query.Limit))
			return call.Do(ctx)
		})
		cost := func() int64 {
			reads.Store(0)
			for _, by := range []ledger.Lookup{{}, ledger.ByTree(treeNumber(1))} {
				if got := w.listAll(l, ledger.Query{By: by, Limit: 10, Descending: true, Repos: []string{repoNumber(0)}}); len(got) != 3 {
					t.Fatalf("got %d records", len(got))
				}
			}
			return reads.Load()
		}
		others := func() (int, int) { return 1, 1 }
		w.appendIn("own", 3, func() (int, int) { return 0, 1 })
		w.appendIn("few", 20, others)
		before := cost()
		w.appendIn("many", 400, others)
		if after := cost(); after != before {
			t.Errorf("it read %d items, and then %d", before, after)
		}
	})
}
