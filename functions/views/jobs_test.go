package views

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/search"
)

var firstJobAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func numberedJob(seq int64) *record.Record {
	r := &record.Record{JobID: fmt.Sprint("job-", seq)}
	r.Seq, r.SealedAt = seq, record.Timestamp(firstJobAt.Add(time.Duration(seq)*time.Hour))
	r.Intent.Task = record.Known(fmt.Sprintf("mend part%dx", seq%5000))
	r.Subject.HeadCommit = record.Known(fmt.Sprintf("%x", sha256.Sum256([]byte(r.JobID))))
	r.Execution.DaemonID = record.Known(fmt.Sprint("host-", seq%7))
	if seq%1000 == 3 {
		r.Verification.FinalOutcome = record.Known(record.OutcomeFail)
	}
	return r
}

// indexedJobs returns a view of unsigned jobs, and a count of the items that are read from it.
func indexedJobs(t *testing.T, length int64, job func(seq int64) *record.Record) (*Store, *int) {
	t.Helper()
	read := new(int)
	s := New(intercept.Table(tabletest.NewMemory(), func(ctx context.Context, call *intercept.Call) error {
		if call.Op == intercept.Range {
			t.Errorf("the view ranges over %s", call.Query.PK)
		}
		*read += len(call.Keys)
		return call.Do(ctx)
	}), nil)
	records := make([]Record, length)
	for i := range records {
		records[i].Seq = int64(i + 1)
		records[i].Job = job(records[i].Seq)
	}
	f := follower{Store: s, view: jobsView, org: "acme", batch: pageRecords}
	if err := f.advance(t.Context(), records); err != nil {
		t.Fatal(err)
	}
	return s, read
}

func TestASearchFindsEveryMatchAndReadsLittle(t *testing.T) {
	for _, length := range []int64{2000, 20000} {
		s, read := indexedJobs(t, length, numberedJob)
		entries := make([]search.Entry, length+1)
		for seq := range length {
			entries[seq+1] = search.EntryOf(numberedJob(seq + 1))
		}
		for _, c := range []struct {
			filters map[string]string
			most    int // items in one request
		}{
			{map[string]string{"q": numberedJob(9).Subject.HeadCommit.String()[:7]}, 25},
			{map[string]string{"outcome": "failed", "host": "host-3"}, 40},
			{map[string]string{"since": "2026-01-05", "until": "2026-01-20"}, 12},
			{map[string]string{"until": "2026-02-01", "host": "host-1"}, 25},
			{map[string]string{"q": "PART77x"}, searchedBlocks + 20},
		} {
			query, err := search.Parse(c.filters, firstJobAt)
			if err != nil {
				t.Fatal(err)
			}
			var got, want []int64
			matches := query.Matcher()
			for seq := length; seq > 0; seq-- {
				if matches(&entries[seq]) {
					want = append(want, seq)
				}
			}
			for before := new(int64); before != nil; {
				*read = 0
				page, err := findJobs(t.Context(), s.state(jobsView, "acme", nil), JobQuery{Query: query, Before: *before, Limit: 50}, length)
				if err != nil || *read > c.most {
					t.Fatalf("%v among %d: read %d items, want at most %d: %v", c.filters, length, *read, c.most, err)
				}
				for _, row := range page.rows {
					got = append(got, row.Seq)
				}
				before = page.Next
			}
			if len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("%v among %d finds %v, want %v", c.filters, length, got, want)
			}
		}
	}
}

func TestABlockOfTheLargestJobsFitsAnItem(t *testing.T) {
	indexedJobs(t, 2*blockSeqs, func(seq int64) *record.Record {
		r := numberedJob(seq)
		r.Intent.Task = record.Known(strings.Repeat(`"\`, 8000))
		workers := make([]record.Worker, 500)
		for i := range workers {
			workers[i].ActorModel = record.Known(fmt.Sprint(seq, strings.Repeat("m", 1000), i))
		}
		r.Execution.Workers = record.Known(workers)
		return r
	})
}
