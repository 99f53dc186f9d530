package changes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// A branch's history is played with some pushes lost. The rows and gaps must be those of the script, in any period.
func TestRowsAndGapsOfRandomHistories(t *testing.T) {
	for seed := range uint64(200) {
		random, w := rand.New(rand.NewPCG(seed, 1)), newWorld()
		since := start.Add(time.Duration(random.IntN(10))*time.Hour + 30*time.Minute)
		q := Query{Since: since, Until: since.Add(time.Duration(1+random.IntN(15)) * time.Hour), Repo: "ACME/shop"}
		tip, earlier, lastSeen, gaps, lost := "c", "b", w.push("b", "c", false), 0, false
		var want []string
		expect := func(f *record.Forge, kind string) {
			if q.Holds(TimeOf(f.At, f.Header)) {
				want = append(want, fmt.Sprint(kind, f.Seq))
			}
		}
		push := func(to string, forced bool) *record.Forge {
			f := w.push(tip, to, forced)
			if lost && q.overlaps(TimeOf(lastSeen.At, f.Header), w.now) {
				gaps++
			}
			tip, earlier, lastSeen, lost = to, tip, f, false
			return f
		}
		for i := range int64(30) {
			w.now = start.Add(time.Duration(i+1) * time.Hour)
			next := fmt.Sprint("c", i)
			switch kind := random.IntN(8); {
			case kind == 0 && !lost:
				back, forth := earlier, tip
				expect(push(back, true), KindPush)
				expect(push(forth, false), KindPush)
			case kind == 1:
				expect(w.merge(i+100, "queued", next+"q"), KindMerge)
				fallthrough
			case kind == 2:
				expect(w.merge(i, "head", next), KindMerge)
				push(next, false)
			case kind == 3:
				expect(w.merge(i, "head", ""), KindMerge)
				push(next, false)
			case kind == 4:
				expect(w.merge(i, "head", next), KindMerge)
				fallthrough
			case kind == 5:
				tip, lost = next, true
			default:
				w.name = fmt.Sprint("github.com/acme/name", i)
				expect(push(next, false), KindPush)
			}
		}
		w.now = w.now.Add(time.Hour)
		push("last", false)

		report, all := w.report(t, q, seed)
		var got []string
		for _, c := range all {
			got = append(got, fmt.Sprint(c.Kind, c.Seq))
		}
		if sorted(got) != sorted(want) || len(report.Gaps) != gaps {
			t.Fatalf("seed %d: got %v and the gaps %v\nwant %v and %d", seed, sorted(got), report.Gaps, sorted(want), gaps)
		}
	}
}

func TestPushesOfOneSecondInAnyOrder(t *testing.T) {
	for _, c := range []struct {
		pushes []string
		gaps   int
	}{{[]string{"ab", "ba", "ab", "bc"}, 0}, {[]string{"ab", "ba"}, 0}, {[]string{"ab", "cd"}, 1}, {[]string{"cd", "dc"}, 1}} {
		for seed := range uint64(20) {
			w := newWorld()
			w.push("z", "a", false)
			for _, p := range c.pushes {
				w.push(p[:1], p[1:], false).At = text(record.Timestamp(start.Add(time.Hour)))
			}
			if report, _ := w.report(t, Query{Since: start}, seed); len(report.Gaps) != c.gaps {
				t.Fatalf("%v: got the gaps %v, want %d", c.pushes, report.Gaps, c.gaps)
			}
		}
	}
}

func TestTheLastMergesPushWasLost(t *testing.T) {
	w := newWorld()
	w.push("a", "b", false)
	w.merge(1, "one", "c")
	w.merge(2, "two", "d")
	report, _ := w.report(t, Query{Since: start}, 1)
	isIt := func(g Gap) bool { return g.From == text("b") && g.To == text("d") && g.Merges == 2 }
	if len(report.Gaps) != 1 || !slices.ContainsFunc(report.Gaps, isIt) {
		t.Errorf("got the gaps %v", report.Gaps)
	}
}

func TestALostMergeInAQueuesGroupIsAGap(t *testing.T) {
	for lost, want := range map[bool]int{false: 0, true: 1} {
		w := newWorld()
		w.push("a", "b", false)
		first := w.verdict("ci", "c", true)
		first.Base, first.PRURL = text("b"), w.url(2)
		w.verdict("ci", "d", true).Base = text("c")
		if !lost {
			w.merge(2, "two", "c")
		}
		w.merge(1, "one", "d")
		w.push("b", "d", false)
		report, _ := w.report(t, Query{Since: start}, 1)
		if len(report.Gaps) != want || lost && report.Gaps[0].To != text("c") {
			t.Errorf("lost is %v, and the gaps are %v", lost, report.Gaps)
		}
	}
}

func TestCellsStayText(t *testing.T) {
	for given, want := range map[string]string{
		"=1+1": "'=1+1", " @x": "' @x", "-2": "'-2", "a;=1": "a;'=1", "＝1": "'＝1", "\t=1": `\u0009=1`, "a\r\n=1": `a\u000d\u000a=1`,
		"1e5": "'1e5", "007": "'007", "2027-01-02": "'2027-01-02", "TRUE": "'TRUE", "gh:a-b": "gh:a-b", "1f3a": "1f3a", "a\u202eb": `a\u202eb`,
	} {
		if got := cell(given); got != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}

func TestParsePeriod(t *testing.T) {
	for given, want := range map[[2]string]string{
		{"2026-07-01", "2026-07-01"}:         "2026-07-01T00:00:00Z 2026-07-02T00:00:00Z",
		{"2w", "12h"}:                        "2026-12-18T00:00:00Z 2026-12-31T12:00:00Z",
		{"2026-07-01T09:00:00+02:00", "30d"}: "2026-07-01T07:00:00Z 2026-12-02T00:00:00Z",
		{"1d", "2d"}:                         "", {"-1d", ""}: "", {"30", ""}: "", {"99999999999w", ""}: "", {"2026-02-30", ""}: "",
	} {
		since, until, err := ParsePeriod(given[0], given[1], start)
		if got := stamp(since) + " " + stamp(until); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %s, %v; want %q", given, got, err, want)
		}
	}
}
