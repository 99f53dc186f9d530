package changes

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

// A Report is the changes of a period. It reads them from its fold's scratch space, which must outlive it.
type Report struct {
	Query  Query  `json:"period"`
	Source Source `json:"source"`
	Totals Totals `json:"totals"`
	Gaps   []Gap  `json:"gaps"`
	// Notes say what the report can't show.
	Notes []string `json:"notes"`

	store *store
	rows  []row
}

// A Source is the chain from which a report was made. Whoever verified it fills this in.
type Source struct {
	Org      string `json:"org_id"`
	FirstSeq int64  `json:"first_seq"`
	LastSeq  int64  `json:"last_seq"`
	LastHash string `json:"last_hash"`
	Keys     string `json:"key_source"`
	// Signed is false if no signature covers the last records, and Included true if a signed checkpoint covers them all.
	Signed   bool `json:"signed"`
	Included bool `json:"inclusion_checked"`
}

// Totals sum up a report. A job counts once, however many changes it is credited to.
type Totals struct {
	Changes        int `json:"changes"`
	Merges         int `json:"merges"`
	Pushes         int `json:"pushes"`
	Approved       int `json:"approved"`
	WithJobs       int `json:"with_jobs"`
	WithExceptions int `json:"with_exceptions"`
	// Exceptions counts changes by code.
	Exceptions map[string]int `json:"exceptions"`
	Gaps       int            `json:"gaps"`
	Jobs       int            `json:"jobs"`
	Cost       `json:",inline"`

	counted map[digest]struct{}
}

// Add counts a change, whose evidence had those jobs.
func (t *Totals) Add(c Change, jobs map[string]*Job) {
	if t.counted == nil {
		t.counted, t.Exceptions = map[digest]struct{}{}, map[string]int{}
	}
	t.Changes++
	if c.Kind == KindMerge {
		t.Merges++
	} else {
		t.Pushes++
	}
	t.Approved += min(len(c.Approvers), 1)
	t.WithJobs += min(len(c.Jobs), 1)
	t.WithExceptions += min(len(c.Exceptions), 1)
	for _, code := range c.Exceptions {
		t.Exceptions[code]++
	}
	for _, id := range c.Jobs {
		if _, again := t.counted[digestOf(id)]; !again {
			t.counted[digestOf(id)] = struct{}{}
			t.Jobs++
			t.add(jobs[id])
		}
	}
}

type row struct {
	rank    int8 // 0 with exceptions, and else 1
	at, seq int64
	place   place
}

// Report judges the period's changes. It ends the fold.
func (f *Fold) Report() (*Report, error) {
	report := &Report{Query: f.query, store: &f.store}
	f.store.settle()
	repos := f.selected()
	for _, r := range repos {
		r.pair()
		report.Gaps = append(report.Gaps, Gaps(f.query, r.signs(f.query, f.whole))...)
		for j := range merged(f, r, report.judge) {
			report.add(j)
			if gap, found := j.evidence.QueueGap(); found {
				report.Gaps = append(report.Gaps, gap)
			}
		}
		for _, p := range r.pushes {
			if p.paired || !f.query.Holds(p.time()) {
				continue
			}
			event := load[record.Forge](&f.store, p.place)
			if f.store.err == nil {
				report.add(report.judge(&Evidence{Event: event}))
			}
		}
		if len(r.pushes) == 0 && len(r.merges)+len(r.links) > 0 {
			report.Notef("no push to %s was found, so direct pushes don't show; have its webhook send push events", r.names[len(r.names)-1])
		}
		r.pushes, r.merges, r.links = nil, nil, nil
	}
	if len(repos) == 0 {
		report.Notef("no merge or push of %s was found; check the name, and that its webhook is set up", cmp.Or(f.query.Repo, "any repository"))
	}
	report.Totals.Gaps = len(report.Gaps)
	slices.SortStableFunc(report.Gaps, func(a, b Gap) int { return a.Since.Compare(b.Since) })
	slices.SortFunc(report.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.at, b.at), cmp.Compare(a.seq, b.seq))
	})
	f.store.fail(f.store.out.Flush())
	return report, f.store.err
}

// A judged is a change, with its evidence and its JSON.
type judged struct {
	Change
	evidence *Evidence
	text     []byte
}

func (r *Report) judge(e *Evidence) judged {
	c := Judge(*e)
	text, err := json.Marshal(c, json.Deterministic(true))
	r.store.fail(err)
	return judged{c, e, text}
}

func (r *Report) add(j judged) {
	r.Totals.Add(j.Change, j.evidence.Jobs)
	r.rows = append(r.rows, row{int8(1 - min(len(j.Exceptions), 1)), j.At.UnixMilli(), j.Seq, r.store.put(j.text)})
}

// Notef adds a note.
func (r *Report) Notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Changes yields those with exceptions and then the others, each oldest first. It ends at an error.
func (r *Report) Changes() iter.Seq2[*Change, error] {
	return func(yield func(*Change, error) bool) {
		for c := range mapped(r.rows, func(row row) *Change { return load[Change](r.store, row.place) }) {
			if !yield(c, r.store.err) || r.store.err != nil {
				return
			}
		}
	}
}
