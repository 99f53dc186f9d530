package api

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/localstack/internal/sample"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/search"
	"github.com/countersign/countersign/shared/wire"
)

// Each real view answers from the tail alone, after any failed commit and after a race as it does after one clean sweep.
func TestViewsAnswerTheSameHoweverTheyWereFolded(t *testing.T) {
	ctx, chain, ring := t.Context(), tabletest.NewMemory(), signer.Ring{Signer: signer.Local([32]byte{1})}
	end := time.Date(2026, time.June, 20, 0, 0, 0, 0, time.UTC)
	since := end.AddDate(0, 0, -41)
	must(sample.Write(ctx, chain, ring, sample.Options{Org: "acme", Seed: 2, Records: 200, Days: 40, End: end}))
	fresh := func() table.Table {
		memory := tabletest.NewMemory()
		for _, item := range chain.Dump() {
			memory.Force(table.Write{Item: item})
		}
		return memory
	}
	on := func(tbl table.Table) *views.Store {
		return views.New(tbl, ledger.New(tbl, ring, slog.New(slog.DiscardHandler)))
	}
	follow := func(tbl table.Table) error { return on(tbl).Follow(ctx, []string{"acme"}) }
	type answers struct {
		Jobs    views.JobPage
		Totals  wire.Overview
		Changes wire.Changes
		Failing wire.List[views.FailingHost]
	}
	ask := func(tbl table.Table) (a answers) {
		s := on(tbl)
		a.Jobs = must(s.Jobs(ctx, "acme", views.JobQuery{Query: must(search.Parse(nil, end)), Limit: 100}))
		a.Totals = must(s.Totals(ctx, "acme", since, end, ""))
		a.Changes = must(s.Changes(ctx, "acme", views.ChangeQuery{Query: changes.Query{Since: since}}, "", 100))
		failing, _, err := s.FailingHosts(ctx, "acme", end, "", 100)
		a.Failing = must(failing, err)
		return a
	}
	clean := fresh()
	must(0, follow(clean))
	want := ask(clean)
	if len(want.Jobs.Jobs) == 0 || want.Totals.Jobs.Jobs == 0 || len(want.Changes.Changes) == 0 || len(want.Failing.Items) == 0 {
		t.Fatal("a view is empty")
	}
	lines := func(a answers) string {
		return string(must(json.Marshal(a, json.Deterministic(true), jsontext.Multiline(true))))
	}
	compare := func(when string, tbl table.Table) {
		t.Helper()
		got := strings.Split(lines(ask(tbl)), "\n")
		for i, line := range strings.Split(lines(want), "\n") {
			if got[i] != line {
				t.Fatalf("%s the views answer\n%s\nwant%s", when, strings.Join(got[max(0, i-20):i+1], "\n"), line)
			}
		}
	}
	compare("before any sweep", fresh())

	// Each commit is first lost, and then applied with an error.
	faulty, errInjected := fresh(), errors.New("injected failure")
	sweeps := 0
	for ; sweeps < 100; sweeps++ {
		err := follow(intercept.Table(faulty, func(ctx context.Context, call *intercept.Call) error {
			if call.Op != intercept.Commit {
				return call.Do(ctx)
			}
			if sweeps%2 == 1 {
				must(0, call.Do(ctx))
			}
			return errInjected
		}))
		compare("after a failed commit", faulty)
		if !errors.Is(err, errInjected) {
			must(0, err)
			break
		}
	}
	if sweeps < 4 || sweeps == 100 {
		t.Errorf("the views took %d sweeps", sweeps)
	}

	raced := fresh()
	var racing sync.WaitGroup
	for range 2 {
		racing.Go(func() { must(0, follow(raced)) })
	}
	racing.Wait()
	compare("after two sweeps at once", raced)
}
