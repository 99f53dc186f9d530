package main

import (
	"context"
	"crypto/sha256"
	"fmt"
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

// merge delivers each job's merge. GitHub doesn't retry, but its user may.
func (k *worker) merge(ctx context.Context, jobs ...job) {
	for _, j := range jobs {
		for again := true; again; {
			recorded := k.host.org.webhook.Merge(ctx, j.pull.url(), "maintainer", j.pull.head(), j.pull.head()) == nil
			k.receipts.merged(j, recorded)
			again = !recorded && k.oneIn(2)
		}
	}
}
