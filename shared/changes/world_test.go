package changes

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

var (
	text  = record.Known[string]
	start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
)

// A world is a made-up chain of one repository. Each method returns its record, which a test may then change.
type world struct {
	now     time.Time
	name    string
	records []any
}

func newWorld() *world { return &world{now: start, name: "github.com/acme/shop"} }

func (w *world) add(r any, h *record.Header, ver string) {
	w.records, w.now = append(w.records, r), w.now.Add(10*time.Second)
	h.Ver, h.Seq, h.SealedAt = ver, int64(len(w.records)), record.Timestamp(w.now)
}

func (w *world) at() record.Text { return text(record.Timestamp(w.now)) }

func (w *world) url(number int64) record.Text {
	return text(fmt.Sprintf("https://%s/pull/%d", w.name, number))
}

func (w *world) event(kind string, number int64, head string) *record.Forge {
	f := &record.Forge{Event: kind, Repo: text(w.name), RepoID: record.Known[int64](7)}
	w.add(f, &f.Header, record.VerForge)
	f.At = w.at()
	if kind != record.EventPush {
		f.PullRequest = record.Known(record.PullRequest{
			Number: record.Known(number), URL: w.url(number), Author: text("gh:author"), Head: text(head), BaseRef: text("main"),
		})
	}
	return f
}

func (w *world) push(before, after string, forced bool) *record.Forge {
	f := w.event(record.EventPush, 0, "")
	f.Push = record.Known(record.Push{Before: text(before), After: text(after), Forced: record.Known(forced), By: text("gh:merger")})
	return f
}

func (w *world) merge(number int64, head, commit string) *record.Forge {
	f := w.event(record.EventMerge, number, head)
	f.Merge = record.Known(record.ForgeMerge{By: text("gh:merger"), Commit: text(commit)})
	return f
}

func (w *world) review(by, commit string, edits ...func(*record.ForgeReview)) *record.Forge {
	f := w.event(record.EventReview, 1, commit)
	r := record.ForgeReview{
		ID: record.Known(f.Seq), State: record.ReviewApproved, By: text("gh:" + by), Person: record.Known(true),
		Association: text("MEMBER"), Commit: text(commit), At: f.At,
	}
	for _, edit := range edits {
		edit(&r)
	}
	f.Review = record.Known(r)
	return f
}

func (w *world) verdict(fleet, head string, ok bool, jobs ...string) *record.Verdict {
	v := &record.Verdict{Repo: text(w.name), PRURL: w.url(1), Head: text(head), OK: record.Known(ok), Jobs: record.Known(jobs)}
	v.Execution.FleetID, v.Execution.DaemonID, v.Gate.Fleets = text(fleet), text("dmn_"+fleet), record.Known([]string{fleet})
	w.add(v, &v.Header, record.VerVerdict)
	return v
}

func (w *world) job(id string) *record.Record {
	r := recordtest.Job("acme", id)
	w.add(&r, &r.Header, record.VerExecution)
	return &r
}

func (w *world) link(job string, number int64, matches bool) *record.Merge {
	m := &record.Merge{
		JobID: job, PRURL: w.url(number), RepoID: record.Known[int64](7), HeadMatches: record.Known(matches), MergedHead: text("head"),
	}
	w.add(m, &m.Header, record.VerMerge)
	m.RecordID, m.MergedAt = record.MergeID(job, 7, number), w.at()
	return m
}

func (w *world) admin(action string) *record.Admin {
	a := &record.Admin{Action: action}
	w.add(a, &a.Header, record.VerAdmin)
	return a
}

func (w *world) revoke(host string, extent record.Revocation) {
	a := w.admin(record.HostRevoked)
	a.Host, a.Revocation = record.Known(record.Enrolment{DaemonID: host}), record.Known(extent)
}

func (w *world) trust(fleet string) {
	rule := record.TrustRule{ID: "rule", Repo: text(w.name), RepoID: record.Known[int64](7), FleetID: text(fleet)}
	w.admin(record.TrustCreated).Trust = record.Known(rule)
}

type memory struct{ bytes.Buffer }

func (m *memory) ReadAt(into []byte, at int64) (int, error) {
	return bytes.NewReader(m.Bytes()).ReadAt(into, at)
}

// report folds the records in a random order, since no order may matter.
func (w *world) report(t *testing.T, q Query, seed uint64) (*Report, []*Change) {
	t.Helper()
	fold := NewFold(q, &memory{})
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(w.records)) {
		doc := must(canon.Parse(must(json.Marshal(w.records[i]))))
		if err := fold.Read(doc)(); err != nil {
			t.Fatal(err)
		}
	}
	report := must(fold.Report())
	var all []*Change
	for c, err := range report.Changes() {
		all = append(all, must(c, err))
	}
	return report, all
}

func sorted(list []string) string { return strings.Join(slices.Sorted(slices.Values(list)), " ") }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
