package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/record"
)

// A pull is a merged pull request.
type pull struct {
	repo   string
	number int
	// byCommit has its job name the last commit, and not the URL.
	byCommit bool
}

func (p pull) url() string  { return fmt.Sprintf("https://%s/pull/%d", p.repo, p.number) }
func (p pull) head() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(p.url()))) }

// pushTime is fixed, so that a push that is delivered again is the same push.
var pushTime = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// merge delivers the review, merge and push of each job's pull request. GitHub doesn't retry, but its user may.
func (k *worker) merge(ctx context.Context, jobs ...job) {
	for _, j := range jobs {
		p := githubtest.Pull{URL: j.pull.url(), Head: j.pull.head()}
		push := githubtest.Push{Repo: "https://" + j.pull.repo, Before: fmt.Sprintf("%064x", j.pull.number), After: p.Head, At: pushTime}
		for _, e := range []struct {
			name  string
			event githubtest.Event
		}{
			{record.EventReview, p.Reviewed(githubtest.Review{By: "reviewer", ID: 1})},
			{record.EventMerge, p.Merged(githubtest.Merge{Commit: p.Head})},
			{record.EventPush, push.Event()},
		} {
			for again := true; again; {
				recorded := k.host.org.webhook.Send(ctx, e.event) == nil
				k.receipts.delivered(j, e.name, recorded)
				again = !recorded && k.oneIn(2)
			}
		}
	}
}
