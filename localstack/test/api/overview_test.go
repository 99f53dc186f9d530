package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/localstack/internal/sample"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func (c client) overview(query string) wire.Overview {
	c.t.Helper()
	return decoded[wire.Overview](c.get("/api/v1/overview?" + query).is(http.StatusOK))
}

// overviewReads counts the table's calls, the keys that they get, and the most items that their ranges can return.
type overviewReads struct{ calls, keys, ranged atomic.Int64 }

// overviewOrg serves a made-up org with its views built.
func overviewOrg(t *testing.T, records, days int) (client, *overviewReads) {
	var token string
	reads := new(overviewReads)
	s := start(t, func(c *server.Config) {
		memory := tabletest.NewMemory()
		end := time.Date(2026, time.June, 20, 18, 0, 0, 0, time.UTC)
		token = must(sample.Write(t.Context(), memory, c.Ring, sample.Options{Org: "acme", Seed: 1, Records: records, Days: days, End: end}))
		must(0, views.New(memory, ledger.New(memory, c.Ring, slog.New(slog.DiscardHandler))).Follow(t.Context(), []string{"acme"}))
		c.SweepEvery = time.Hour
		c.Table = intercept.Table(memory, func(ctx context.Context, call *intercept.Call) error {
			// The sweep that runs at the start is no part of a request.
			if apigw.RequestID(ctx) != "" {
				reads.calls.Add(1)
				reads.keys.Add(int64(len(call.Keys)))
				reads.ranged.Add(int64(call.Query.Limit))
			}
			return call.Do(ctx)
		})
	})
	return client{t, s.URL, token}, reads
}

// countJobs follows a search to its end.
func (c client) countJobs(query string) (n int) {
	c.t.Helper()
	for from := ""; ; {
		page := decoded[wire.Jobs](c.get("/api/v1/jobs?" + query + from).is(http.StatusOK))
		n += len(page.Records)
		if page.Next == nil {
			return n
		}
		from = fmt.Sprintf("&before=%d", *page.Next)
	}
}

func TestEachFigureOfTheOverviewCountsItsRows(t *testing.T) {
	admin, _ := overviewOrg(t, 600, 100)
	// Days, a whole month, and days again.
	const period = "since=2026-04-11&until=2026-06-09"
	o := admin.overview(period)
	if o.Jobs.Failed == 0 || o.Jobs.SuiteChanged == 0 || o.Changes.WithExceptions == 0 || len(o.Days) != 60 {
		t.Fatalf("the sample is too plain: %+v, %+v, %d days", o.Jobs, o.Changes, len(o.Days))
	}
	figures := map[string]int{
		period: o.Jobs.Jobs, period + "&outcome=failed": o.Jobs.Failed,
		period + "&outcome=refused": o.Jobs.Refused, period + "&outcome=suite-changed": o.Jobs.SuiteChanged,
	}
	for _, day := range o.Days {
		figures["since="+day.Day+"&until="+day.Day] = day.Jobs
	}
	for filter, breakdown := range map[string]wire.Breakdown{"model": o.Models, "repo": o.Repos, "owner": o.Owners} {
		usd := breakdown.Other.USD.Or(0) + breakdown.Unknown.USD.Or(0)
		figures[period+"&"+filter+"=unknown"] = breakdown.Unknown.Jobs
		for _, named := range breakdown.Top {
			figures[period+"&"+filter+"="+url.QueryEscape(named.Name)] = named.Jobs
			usd += named.USD.Or(0)
		}
		if len(breakdown.Top) < 2 || math.Abs(usd-o.Jobs.USD.Or(0)) > 1e-6 {
			t.Errorf("%d of %s cost %v, and the total is %v", len(breakdown.Top), filter, usd, o.Jobs.USD)
		}
	}
	for query, want := range figures {
		if got := admin.countJobs(query); got != want {
			t.Errorf("the overview counts %d, and jobs?%s lists %d", want, query, got)
		}
	}
}

func TestTheOverviewEqualsADirectCountOfTheChain(t *testing.T) {
	admin, _ := overviewOrg(t, 400, 100)
	type figures struct{ jobs, unpriced, cents int }
	want, gates := map[string]figures{}, 0
	chain, _ := admin.walk("limit=1000", "after")
	for line := range bytes.Lines(chain) {
		var header record.Header
		must(0, json.Unmarshal(line, &header))
		day := header.SealedAt[:len(time.DateOnly)]
		if day < "2026-04-11" || day > "2026-06-09" {
			continue
		}
		if header.Ver == record.VerVerdict && record.Is(decoded[record.Verdict](answer{t: t, body: line}).OK, false) {
			gates++
		}
		if header.Ver != record.VerExecution {
			continue
		}
		job := decoded[record.Record](answer{t: t, body: line})
		for _, name := range []string{"all", day, job.Subject.Repo.String(), job.Execution.Owner.String()} {
			sum := want[name]
			sum.jobs++
			// The sample's jobs have at most one worker, and its sessions state their cost once.
			for _, w := range job.Execution.Workers.Or(nil) {
				cost := cmp.Or(w.CostUSD, job.Execution.Session.Or(record.Session{}).CostUSD)
				sum.cents += int(math.Round(100 * cost.Or(0)))
				if !cost.IsKnown() {
					sum.unpriced++
				}
			}
			want[name] = sum
		}
	}

	o := admin.overview("since=2026-04-11&until=2026-06-09")
	spends := slices.Concat(o.Repos.Top, o.Owners.Top)
	spends = append(spends, wire.NamedSpend{Name: "all", Spend: o.Jobs.Spend})
	spends = append(spends, wire.NamedSpend{Name: record.Unknown, Spend: o.Owners.Unknown})
	for _, day := range o.Days {
		spends = append(spends, wire.NamedSpend{Name: day.Day, Spend: day.Spend})
	}
	got := map[string]figures{}
	for _, s := range spends {
		if s.Jobs > 0 {
			got[s.Name] = figures{s.Jobs, s.Unpriced, int(math.Round(100 * s.USD.Or(0)))}
		}
	}
	if !maps.Equal(got, want) || want["all"].cents == 0 || o.FailedGates.Count != gates {
		t.Errorf("got %d failed gates and\n%v\nwant %d and\n%v", o.FailedGates.Count, got, gates, want)
	}
}

func TestNamesThatOneFilterSelectsShareAFigure(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	for i, owner := range []string{"ana", "Ana", "ana/", "gh:ana", "gh:bo", "Unknown"} {
		h := admin.enrol(wire.InviteRequest{Mode: record.ModeBYOC, FleetID: "ci", Owner: owner})
		h.attest(h.sign(fmt.Sprint("job-", i), func(r *record.Record) { r.Execution.Owner = record.Known(owner) })).is(http.StatusCreated)
	}
	owners := admin.overview("").Owners
	if len(owners.Top) != 2 {
		t.Errorf("got %+v", owners.Top)
	}
	for _, owner := range append(owners.Top, wire.NamedSpend{Name: record.Unknown, Spend: owners.Unknown}) {
		if listed := admin.countJobs("owner=" + url.QueryEscape(owner.Name)); listed != owner.Jobs {
			t.Errorf("the overview counts %d jobs of %s, and the list has %d", owner.Jobs, owner.Name, listed)
		}
	}
}

func TestTheOverviewListsEveryFailedGateOfItsPeriod(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h := admin.host()
	var want, got []string
	for i := range 3 * wire.MaxOverviewEvents {
		v := decoded[record.Verdict](answer{t: t, body: h.verdict("github.com/acme/shop", exampleHead, "")})
		v.RecordID += fmt.Sprint(i)
		v.PRURL = record.Known(pullURL(i + 1))
		v.OK = record.Known(i%4 == 0)
		h.attest(must(record.AttestVerdict(v, h.key))).is(http.StatusCreated)
		if record.Is(v.OK, false) {
			want = append(want, v.PRURL.String())
		}
	}
	slices.Reverse(want)
	for from := ""; ; {
		gates := admin.overview("since=7d" + from).FailedGates
		for _, event := range gates.Items {
			got = append(got, event.Subject)
		}
		if gates.Count != len(want) {
			t.Fatalf("it counts %d failed gates of %d", gates.Count, len(want))
		}
		if gates.Next == "" {
			break
		}
		from = "&before=" + gates.Next
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if earlier := admin.overview("since=7d&until=2d").FailedGates; earlier.Count+len(earlier.Items) > 0 {
		t.Errorf("an earlier period has %+v", earlier)
	}
}

func TestAYearsOverviewTakesBoundedReads(t *testing.T) {
	for _, records := range []int{200, 2000} {
		admin, reads := overviewOrg(t, records, 365)
		o := admin.overview("since=2025-06-21&until=2026-06-20")
		calls, keys, ranged := reads.calls.Load(), reads.keys.Load(), reads.ranged.Load()
		t.Logf("%d records: %d calls, for %d keys and ranges of at most %d items", records, calls, keys, ranged)
		if o.Jobs.Jobs == 0 || o.Through != o.Length || calls == 0 || calls > 50 || keys > 600 || ranged > 4500 {
			t.Errorf("too many reads, or too short an answer: %d jobs, through seq %d of %d", o.Jobs.Jobs, o.Through, o.Length)
		}
	}
}

func worked(model string, cost record.Fact[float64]) func(*record.Record) {
	return func(r *record.Record) {
		r.Execution.Workers = record.Known(append(r.Execution.Workers.Or(nil), record.Worker{ActorModel: record.Known(model), CostUSD: cost}))
	}
}

func TestTheOverviewCountsEachCostOnceAndNoUnknownOneAsZero(t *testing.T) {
	s := start(t, inMemory)
	usd, unknown := record.Known[float64], record.Fact[float64]{}
	turn := func(n int64, total record.Fact[float64]) func(*record.Record) {
		return func(r *record.Record) {
			r.Execution.Session = record.Known(record.Session{ID: record.Known("s"), Turn: record.Known(n), CostUSD: total})
		}
	}
	type job = []func(*record.Record)
	for name, c := range map[string]struct {
		jobs []job
		want wire.Spend
	}{
		"no-workers": {[]job{{}}, wire.Spend{Jobs: 1, Unpriced: 1}},
		"no-cost":    {[]job{{worked("a", unknown)}}, wire.Spend{Jobs: 1, Unpriced: 1}},
		"free":       {[]job{{worked("a", usd(0))}}, wire.Spend{Jobs: 1, USD: usd(0)}},
		"in-part": {
			[]job{{worked("a", usd(0.1)), worked("b", unknown)}, {worked("a", usd(0.2))}},
			wire.Spend{Jobs: 2, USD: usd(0.3), Unpriced: 1},
		},
		"odd-name": {[]job{{worked(strings.Repeat("m", record.MaxName), usd(1))}}, wire.Spend{Jobs: 1, USD: usd(1)}},
		"absurd":   {[]job{{worked("a", usd(9e15))}, {worked("a", usd(9e15))}}, wire.Spend{Jobs: 2, USD: usd(1e15)}},
		"resumed": {
			[]job{
				{worked("a", unknown), turn(1, unknown)}, {worked("a", unknown), turn(2, usd(2))}, {worked("a", unknown), turn(3, usd(5))},
			},
			wire.Spend{Jobs: 3, USD: usd(5), Unpriced: 1},
		},
		"priced-turns": {
			[]job{{worked("a", usd(1)), turn(1, unknown)}, {worked("a", usd(1)), turn(2, usd(3))}},
			wire.Spend{Jobs: 2, USD: usd(3)},
		},
		"late-turn": {
			[]job{{worked("a", usd(1)), turn(2, usd(3))}, {worked("a", usd(1)), turn(1, unknown)}},
			wire.Spend{Jobs: 2, USD: usd(3)},
		},
		"total-fell": {
			[]job{{worked("a", unknown), turn(1, usd(5))}, {worked("a", unknown), turn(2, usd(2))}},
			wire.Spend{Jobs: 2, USD: usd(5), Unpriced: 1},
		},
	} {
		admin := s.org(name)
		h := admin.host()
		for i, edits := range c.jobs {
			h.attest(h.sign(fmt.Sprint("job-", i), edits...)).is(http.StatusCreated)
		}
		o := admin.overview("")
		byModel := o.Models.Other.USD.Or(0) + o.Models.Unknown.USD.Or(0)
		for _, model := range o.Models.Top {
			byModel += model.USD.Or(0)
		}
		if o.Jobs.Spend != c.want || byModel != c.want.USD.Or(0) {
			t.Errorf("%s: got %+v and %v by model, want %+v", name, o.Jobs.Spend, byModel, c.want)
		}
	}
}

func TestTheOverviewSaysWhenItHadTooManyNames(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h := admin.host()
	const jobs, workers = 30, 20
	for i := range jobs {
		var edits []func(*record.Record)
		for j := range workers {
			edits = append(edits, worked(fmt.Sprint(i, "-", j, strings.Repeat(`"`, 250)), record.Known(1.0)))
		}
		h.attest(h.sign(fmt.Sprint("job-", i), edits...)).is(http.StatusCreated)
	}
	models := admin.overview("").Models
	// Midnight may fall between the jobs, and give the names two days' room.
	split := len(slices.DeleteFunc(admin.overview("").Days, func(d wire.DayTotals) bool { return d.Jobs == 0 })) > 1
	if len(models.Top) != wire.MaxOverviewNames || models.Other.USD.Or(0) != jobs*workers-wire.MaxOverviewNames || !models.Partial && !split {
		t.Errorf("got %d names, and others of %+v; partial is %v", len(models.Top), models.Other, models.Partial)
	}
}

func TestTheOverviewShowsOnlyItsOwnOrgsAlarms(t *testing.T) {
	memory := tabletest.NewMemory()
	s := start(t, func(c *server.Config) { c.Table = memory })
	admin, other := s.org("acme"), s.org("acme2")
	failing, stolen, retired := admin.host(), admin.host(), admin.host()
	failing.attest(failing.sign("a", func(r *record.Record) {
		r.Execution.Host.Integrity = record.Known(record.IntegrityFailed)
	})).is(http.StatusCreated)
	admin.do("DELETE /api/v1/daemons/"+stolen.daemon.ID, nil)
	admin.do("DELETE /api/v1/daemons/"+retired.daemon.ID+"?retired=true", nil)
	must(0, memory.Commit(t.Context(), table.Write{Item: table.Item{Key: table.Key{PK: "ASIDE", SK: "acme#ver_lost"}}}))

	o := admin.overview("")
	if o.FailingHosts.Count != 1 || o.Jobs.Refused != 1 || !slices.Equal(o.Backlog.SetAside, []string{"ver_lost"}) ||
		o.Revocations.Count != 1 || len(o.Revocations.Items) != 1 || o.Revocations.Items[0].Host != stolen.daemon.ID {
		t.Errorf("got %+v, %+v, %+v and %+v", o.FailingHosts, o.Jobs, o.Backlog, o.Revocations)
	}
	if o := other.overview(""); o.FailingHosts.Count+o.Jobs.Jobs+len(o.Backlog.SetAside)+o.Revocations.Count > 0 {
		t.Errorf("another org sees %+v", o)
	}
}

func TestTheOverviewsPeriodsAndRefusals(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	for query, want := range map[string]string{
		"since=2026-03-01&until=2026-03-01":                          "2026-03-01 2026-03-01",
		"since=2026-03-01T23:59:59Z&until=2026-03-02T00:00:00Z":      "2026-03-01 2026-03-01",
		"since=2026-03-01T23:00:00-02:00&until=2026-03-03T00:00:01Z": "2026-03-02 2026-03-03",
	} {
		if o := admin.overview(query); o.Since+" "+o.Until != want {
			t.Errorf("%s gives %s to %s, want %s", query, o.Since, o.Until, want)
		}
	}
	for query, cause := range map[string]string{
		"since=soon": "is not a date", "since=2026-03-02&until=2026-03-01": "not before its end", "since=9000-01-01": "starts after today",
		"since=1900d": "at most 1830 days", "before=7": "before must be", "repo=acme/shop": "no parameter",
	} {
		admin.get("/api/v1/overview?"+query).refused(http.StatusBadRequest, wire.CodeMalformed, cause)
	}
	limited := decoded[wire.Token](admin.post("/api/v1/tokens", wire.TokenRequest{Scope: wire.ScopeRead, Repos: []string{"acme/shop"}}))
	admin.as(limited.Secret).get("/api/v1/overview").refused(http.StatusForbidden, wire.CodeForbidden, "the whole org's")
	admin.host().get("/api/v1/overview").refused(http.StatusForbidden, wire.CodeForbidden, "scope read")
}
