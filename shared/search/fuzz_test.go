package search

import (
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// The index hides no job that a search selects, and no search gets past the limits of a token.
func FuzzParse(f *testing.F) {
	job := recordtest.Job("acme", "job-1")
	job.SealedAt, job.Delivery.PRURL = "2027-01-02T09:00:00Z", record.Known("https://git.example/acme/shop/pull/12")
	entry, now := EntryOf(&job), time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)
	f.Add("Rounding [it](https://git.example/acme/shop/pull/12/files#r1).", "acme/shop", "30d", "")
	f.Add("https://git.example/acme/shop/commit/"+job.Subject.HeadCommit.String(), "", "2027-01-02", "2027-01-02")
	f.Add(job.Subject.HeadCommit.String()[:8], "git@git.example:acme/shop.git", "", "2027-01-02T10:00:00+00:30")
	f.Add("acme/shop#12 dmn_test", "", "", "")
	f.Fuzz(func(t *testing.T, text, repo, since, until string) {
		q, err := Parse(map[string]string{"q": text, "repo": repo, "since": since, "until": until}, now)
		if err != nil {
			return
		}
		asName, _, _ := q.AsName()
		for _, q := range []Query{q, asName} {
			hidden := slices.ContainsFunc(q.Needs(), func(anyOf []Term) bool { return !slices.ContainsFunc(anyOf, entry.has) })
			if hidden && q.Matcher()(&entry) {
				t.Errorf("%+v selects a job that its index would hide", q)
			}
			if q.Within("dmn_other", nil).Matcher()(&entry) || q.Within("", []string{"git.example/acme/other"}).Matcher()(&entry) {
				t.Errorf("%+v selects the job of another host or repository", q)
			}
		}
	})
}
