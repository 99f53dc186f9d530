package views_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

type scratch struct{ bytes.Buffer }

func (s *scratch) ReadAt(into []byte, at int64) (int, error) {
	return bytes.NewReader(s.Bytes()).ReadAt(into, at)
}

// reported returns what `countersign report` makes of the chain, newest first.
func (h *history) reported(q changes.Query) (report *changes.Report, rows []changes.Change) {
	for {
		page, err := h.chains.Page(h.Context(), "acme", ledger.Query{Cursor: int64(len(h.docs)), Limit: 500})
		h.check(err)
		if len(page.Records) == 0 {
			break
		}
		for _, r := range page.Records {
			doc, err := canon.Parse(r.Body)
			h.check(err)
			h.docs = append(h.docs, doc)
		}
	}
	fold := changes.NewFold(q, new(scratch))
	for _, doc := range h.docs {
		h.check(fold.Read(doc)())
	}
	report, err := fold.Report()
	h.check(err)
	for row, err := range report.Changes() {
		h.check(err)
		rows = append(rows, *row)
	}
	slices.SortFunc(rows, func(a, b changes.Change) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(b.Seq, a.Seq)) })
	return report, rows
}

// listed returns the first page with the rows of all.
func (h *history) listed(q views.ChangeQuery, limit int) wire.Changes {
	all, err := h.views.Changes(h.Context(), "acme", q, "", limit)
	for page := all; err == nil && page.Next != ""; {
		page, err = h.views.Changes(h.Context(), "acme", q, page.Next, limit)
		all.Changes = append(all.Changes, page.Changes...)
	}
	h.check(err)
	return all
}

func texts[T any](h *history, list []T) (lines []string) {
	for _, item := range list {
		line, err := json.Marshal(item, json.Deterministic(true))
		h.check(err)
		lines = append(lines, string(line))
	}
	return lines
}

func (h *history) wantSame(what string, got, want []string) {
	h.Helper()
	without := func(a, b []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) }), "\n")
	}
	if !slices.Equal(got, want) {
		h.Fatalf("the %s differ\nonly the view has:\n%s\nonly the report has:\n%s", what, without(got, want), without(want, got))
	}
}

// wantReport demands the report's rows, totals and gaps, and returns the rows.
func (h *history) wantReport(q changes.Query) []changes.Change {
	h.Helper()
	report, rows := h.reported(q)
	got := h.listed(views.ChangeQuery{Query: q}, 30)
	if got.Through != got.Length {
		h.Fatalf("the answer covers %d of %d records", got.Through, got.Length)
	}
	h.wantSame("rows", texts(h, got.Changes), texts(h, rows))
	h.wantSame("gaps", slices.Sorted(slices.Values(texts(h, got.Summary.Gaps))), slices.Sorted(slices.Values(texts(h, report.Gaps))))
	t := report.Totals
	want := wire.ChangeCounts{
		Changes: t.Changes, Merges: t.Merges, Pushes: t.Pushes, Approved: t.Approved, WithJobs: t.WithJobs,
		WithExceptions: t.WithExceptions, Exceptions: t.Exceptions,
	}
	h.wantSame("totals", texts(h, []wire.ChangeCounts{got.Summary.Totals}), texts(h, []wire.ChangeCounts{want}))
	return rows
}

// wantFilters demands that each filter, and a token's limit, keeps just its own of those rows.
func (h *history) wantFilters(rows []changes.Change) {
	for _, code := range changes.Codes {
		agent, limit := h.IntN(2) == 0, [][]string{nil, {"github.com/acme/shop"}, {"github.com/ACME/web", "github.com/acme/none"}}[h.IntN(3)]
		want := slices.DeleteFunc(slices.Clone(rows), func(c changes.Change) bool {
			return !slices.Contains(c.Exceptions, code) || agent != (len(c.Jobs) > 0) || !wire.Covers(limit, c.Repo.String())
		})
		got := h.listed(views.ChangeQuery{Query: always, Exception: code, Agent: &agent, Repos: limit}, 2)
		h.wantSame(fmt.Sprint(code, agent, limit), texts(h, judgements(got.Changes)), texts(h, judgements(want)))
		foreign := slices.ContainsFunc(got.Summary.Gaps, func(g changes.Gap) bool { return !wire.Covers(limit, g.Repo.String()) })
		if got.Summary.Totals.Changes != len(want) || foreign {
			h.Fatalf("%s, %v, %v: %d rows have the summary %+v", code, agent, limit, len(want), got.Summary)
		}
	}
}

// judgements leaves out what a limited token isn't told of another repository's jobs.
func judgements(rows []changes.Change) (left []changes.Change) {
	for _, c := range rows {
		c.Jobs, c.Agents, c.Models, c.Cost, c.Reasons = make([]string, len(c.Jobs)), nil, nil, changes.Cost{}, nil
		left = append(left, c)
	}
	return left
}

// wantDetails demands that each change's own page agrees with its row, and shows a limited token nothing of another repository.
func (h *history) wantDetails(rows []changes.Change) {
	limit := []string{"github.com/acme/shop"}
	for _, row := range rows {
		detail, _, err := h.views.Change(h.Context(), "acme", row.Seq, nil)
		h.check(err)
		h.wantSame("detail", texts(h, []changes.Change{detail.Change}), texts(h, []changes.Change{row}))
		_, records, err := h.views.Change(h.Context(), "acme", row.Seq, limit)
		if wire.Covers(limit, row.Repo.String()) == errors.Is(err, ledger.ErrNotFound) {
			h.Fatalf("a limited token's read of a change to %s gave %v", row.Repo, err)
		}
		for _, r := range records {
			if !bytes.Contains(r.Body, []byte(limit[0])) || bytes.Contains(r.Body, []byte(`"repo":"github.com/acme/web"`)) {
				h.Fatalf("a limited token got %s", r.Body)
			}
		}
	}
}

var always = changes.Query{Since: epoch.AddDate(-1, 0, 0)}

func TestChangesAreTheReportsWhereverTheSweepStands(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(t, seed)
			for range 3 {
				for range 18 {
					h.happen()
					h.deliver(func() {
						if h.IntN(12) == 0 {
							h.sweep()
						}
					})
				}
				h.wantReport(always)
			}
			rows := h.wantReport(always)
			since := epoch.Add(time.Duration(h.Int64N(int64(h.now.Sub(epoch)) / 2)))
			h.sweep()
			h.wantReport(changes.Query{Since: since, Until: since.Add(h.now.Sub(since) / 2)})
			h.wantReport(changes.Query{Since: since, Repo: "ACME/shop"})
			h.wantFilters(rows)
			h.wantDetails(rows)
			for _, row := range rows {
				for _, code := range row.Exceptions {
					seen[code] = true
				}
			}
		})
	}
	if len(seen) != len(changes.Codes) {
		t.Errorf("the histories have only the exceptions %v", seen)
	}
}

// In each of these a late record changes a row that the sweep has written, with nothing in it that names the row.
func TestLateRecordsThatBearOnOtherChanges(t *testing.T) {
	const oldName = "github.com/acme/old"
	failed := func(h *history, in *forgeRepo, pull record.PullRequest, host wire.Daemon) {
		v := h.verdict(in, pull, host)
		v.OK = record.Known(false)
		h.attested(record.AttestVerdict(v, hostKey))
	}
	for name, play := range map[string]func(h *history, in *forgeRepo) (late func()){
		"a verdict's name for the repository": func(h *history, in *forgeRepo) func() {
			old, pull := &forgeRepo{in.id, oldName, in.tip}, h.pull(in)
			failed(h, old, pull, h.hosts[0])
			h.merge(in, pull, h.commit())
			return func() { h.push(old, h.commit()) }
		},
		"that name, where the first verdict is not trusted": func(h *history, in *forgeRepo) func() {
			h.check(h.trust(in))
			old := &forgeRepo{in.id, oldName, in.tip}
			failed(h, old, h.pull(old), h.hosts[3])
			failed(h, old, h.pull(old), h.hosts[0])
			return func() { h.merge(old, h.pull(old), h.commit()) }
		},
		"the base of a merge of which only a link tells": func(h *history, in *forgeRepo) func() {
			pull, commit := h.pull(in), h.commit()
			v := h.verdict(in, pull, h.hosts[0])
			v.Head = commit
			h.attested(record.AttestVerdict(v, hostKey))
			h.link(in, pull, commit, h.job(in.name, h.hosts[0], false))
			return func() { h.push(in, commit) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, 1)
			late := play(h, &h.repos[0])
			h.sealAll()
			h.sweep()
			h.now = h.now.Add(time.Hour)
			late()
			h.sealAll()
			h.wantReport(always)
			h.sweep()
			h.wantReport(always)
		})
	}
}

// One record changes more rows than a commit holds, and two sweeps share the work.
func TestARevocationOfManyChanges(t *testing.T) {
	const merges = 170
	h := newHistory(t, 1)
	for range merges {
		h.plainMerge(&h.repos[0])
	}
	h.sweep()
	for _, extent := range []wire.Revocation{{}, {Retired: true}} {
		_, err := h.tenants.RevokeDaemon(t.Context(), "acme", h.hosts[0].ID, &extent)
		h.check(err)
		h.plainMerge(&h.repos[1])
		h.wantReport(always)

		var sweeps sync.WaitGroup
		errs := make([]error, 2)
		for i := range errs {
			sweeps.Go(func() { errs[i] = views.New(h.plain, h.chains).Follow(t.Context(), []string{"acme"}) })
		}
		sweeps.Wait()
		h.check(errors.Join(errs...))
		h.wantReport(always)
		doubted := h.listed(views.ChangeQuery{Query: always, Exception: changes.HostInDoubt, Repos: []string{h.repos[0].name}}, 1000)
		if got := len(doubted.Changes); extent.Retired && got != 0 || !extent.Retired && got != merges {
			t.Fatalf("after %+v, %d changes are in doubt", extent, got)
		}
	}
}

func TestReadsOfChangesDontGrowWithTheChain(t *testing.T) {
	h := newHistory(t, 1)
	h.plainMerge(&h.repos[1])
	rare := h.wantReport(always)[0]
	grow := func(pushes int) {
		for range pushes {
			h.now = h.now.Add(time.Minute)
			h.push(&h.repos[0], h.commit())
		}
		h.sealAll()
		h.sweep()
	}
	itemsRead := func() int {
		h.items = 0
		for _, q := range []views.ChangeQuery{{}, {Agent: new(true)}, {Exception: changes.ForcedPush}, {Repos: []string{h.repos[1].name}}} {
			q.Since = always.Since
			_, err := h.views.Changes(t.Context(), "acme", q, "", 50)
			h.check(err)
		}
		_, _, err := h.views.Change(t.Context(), "acme", rare.Seq, nil)
		h.check(err)
		return h.items
	}
	grow(150)
	short := itemsRead()
	grow(1200)
	if long := itemsRead(); long > short+10 {
		t.Errorf("the requests read %d items, and %d of a chain nine times as long", short, long)
	}

	// Any row may be in doubt now. A request leaves the search to the sweep, and says that it is behind.
	_, err := h.tenants.RevokeDaemon(t.Context(), "acme", h.hosts[0].ID, nil)
	h.check(err)
	h.items = 0
	page, err := h.views.Changes(t.Context(), "acme", views.ChangeQuery{Query: always}, "", 50)
	if err != nil || page.Through == page.Length || len(page.Changes) != 50 || h.items > 1200 {
		t.Errorf("with a new revocation: %+v, %d rows from %d items, %v", page.Coverage, len(page.Changes), h.items, err)
	}
	h.sweep()
	if rows := h.listed(views.ChangeQuery{Query: always, Exception: changes.HostInDoubt}, 50).Changes; len(rows) != 1 {
		t.Errorf("after the sweep, %d changes are in doubt", len(rows))
	}
}

func TestACursorNamesNoOtherRepositorysChange(t *testing.T) {
	h := newHistory(t, 1)
	for i := range 4 {
		h.plainMerge(&h.repos[i%2])
	}
	page, err := h.views.Changes(t.Context(), "acme", views.ChangeQuery{Query: always, Repos: []string{h.repos[0].name}}, "", 1)
	h.check(err)
	last := page.Changes[0]
	if !strings.HasSuffix(page.Next, fmt.Sprintf("-%016d", last.Seq)) || page.LookedTo != last.At.Format(time.RFC3339) {
		t.Errorf("the page ends with seq %d, and has the cursor %s, at %s", last.Seq, page.Next, page.LookedTo)
	}
}

func TestAPageThatIsCutNamesNoOtherRepositorysChange(t *testing.T) {
	h := newHistory(t, 1)
	h.plainMerge(&h.repos[0])
	for range 2150 {
		h.now = h.now.Add(20 * time.Second)
		h.push(&h.repos[1], h.commit())
		if h.now.Add(20*time.Second).Hour() != h.now.Hour() { // so that no hour can be passed over
			h.push(&h.repos[0], h.commit())
		}
	}
	h.sealAll()
	h.plainMerge(&h.repos[0])
	h.sweep()
	q := views.ChangeQuery{Query: always, Repos: []string{h.repos[0].name}}
	own := h.listed(views.ChangeQuery{Query: changes.Query{Since: always.Since, Repo: h.repos[0].name}}, 1000).Changes
	h.wantSame("rows", texts(h, h.listed(q, 1000).Changes), texts(h, own))

	page, err := h.views.Changes(t.Context(), "acme", q, "", 1000)
	h.check(err)
	if page.Next != "20270101T210000.000-0000000000000000" || page.LookedTo != "2027-01-01T21:00:00Z" {
		t.Errorf("with %d of %d rows, the page has the cursor %q", len(page.Changes), len(own), page.Next)
	}
}

func TestAChangeTellsALimitedTokenNothingOfAnotherRepositorysJob(t *testing.T) {
	h := newHistory(t, 1)
	shop, web := &h.repos[0], &h.repos[1]
	own, foreign := h.job(shop.name, h.hosts[0], false), h.job(web.name, h.hosts[1], false)
	pull, commit := h.pull(shop), h.commit()
	h.attested(record.AttestVerdict(h.verdict(shop, pull, h.hosts[0], own, foreign), hostKey))
	h.merge(shop, pull, commit)
	other := h.pull(shop) // of whose merge only a link tells
	h.draft(ledger.Merge(record.Merge{
		Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID(foreign, shop.id, other.Number.Or(0)), OrgID: "acme"},
		JobID:  foreign, PRURL: other.URL, RepoID: record.Known(shop.id), MergedAt: h.at(), HeadMatches: record.Known(true),
	}, shop.name))
	h.sealAll()
	_, err := h.tenants.RevokeDaemon(t.Context(), "acme", h.hosts[1].ID, nil)
	h.check(err)
	h.sweep()

	whole := h.wantReport(always)
	both := h.listed(views.ChangeQuery{Query: always, Repos: []string{shop.name, web.name}}, 10).Changes
	h.wantSame("rows for a token of both", texts(h, both), texts(h, whole))
	rows := h.listed(views.ChangeQuery{Query: always, Repos: []string{shop.name}}, 10).Changes
	h.wantSame("judgements", texts(h, judgements(rows)), texts(h, judgements(whole)))
	for _, row := range rows {
		detail, records, err := h.views.Change(t.Context(), "acme", row.Seq, []string{shop.name})
		h.check(err)
		told := texts(h, []changes.Change{row})
		h.wantSame("detail", texts(h, []changes.Change{detail.Change}), told)
		for _, r := range records {
			if !bytes.Contains(r.Body, []byte(record.VerVerdict)) { // the repository's own, which names the job
				told = append(told, string(r.Body))
			}
		}
		if all := strings.Join(told, "\n"); strings.Contains(all, foreign) || strings.Contains(all, h.hosts[1].ID) {
			t.Errorf("a limited token got %s", all)
		}
	}
	linked, merged := rows[0], rows[1]
	if merged.Unpriced != 1 || 2*merged.AtLeast.Or(0) != whole[1].USD.Or(-1) || !slices.Contains(merged.Exceptions, changes.HostInDoubt) {
		t.Errorf("of %+v, a limited token got %+v", whole[1], merged)
	}
	if len(whole[0].Models) == 0 || len(linked.Models)+len(linked.Agents) > 0 || linked.AtLeast.IsKnown() {
		t.Errorf("of %+v, a limited token got %+v", whole[0], linked)
	}
}
