package report

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxLookBack is the most of a repository's earlier records that are searched for its last push or verdict.
const maxLookBack = 10_000

// A lookup gives a fold the records that it needs from before the part of the chain that was read.
type lookup struct {
	*chain
	fold   *changes.Fold
	since  time.Time
	before int64
	asked  map[string]bool

	mu    sync.Mutex // for the fold, and what follows
	added map[int64]bool
	notes []string
}

// A hint is what a listed record says of itself, not verified.
type hint struct {
	Ver   string `json:"ver"`
	Seq   int64  `json:"seq"`
	Event string `json:"event"`
	At    string `json:"at"`
}

func peek(stored []byte) (h hint) {
	_ = json.Unmarshal(stored, &h) // what it can't read is left for verification to refuse
	return h
}

func (l *lookup) run(ctx context.Context) error {
	if err := l.list(ctx, client.Filter{Admin: "actions"}); err != nil {
		return err
	}
	for {
		needs, err := l.fold.Needs()
		if err != nil {
			return err
		}
		steps := l.plan(ctx, needs)
		if len(steps) == 0 {
			slices.Sort(l.notes)
			return nil
		}
		if err := together(steps); err != nil {
			return err
		}
	}
}

// plan returns a step for each need that is new. The search for a verdict comes last, since the rest may make it needless.
func (l *lookup) plan(ctx context.Context, needs changes.Needs) (steps []func() error) {
	each := func(kind string, names []string, step func(string) error) {
		for _, name := range l.fresh(kind, names) {
			steps = append(steps, func() error { return step(name) })
		}
	}
	if needs.Runners {
		each("admin", []string{"runners"}, func(which string) error { return l.list(ctx, client.Filter{Admin: which}) })
	}
	each("pull", needs.PullRequests, func(url string) error { return l.list(ctx, client.Filter{PR: url}) })
	each("job", needs.Jobs, func(id string) error { return l.job(ctx, id) })
	each("enrolment", needs.Enrolments, func(id string) error { return l.enrolment(ctx, id) })
	for commits := range slices.Chunk(l.fresh("commit", needs.Commits), wire.MaxKeys) {
		steps = append(steps, func() error { return l.commits(ctx, commits) })
	}
	each("push", needs.Pushes, func(repo string) error { return l.newest(ctx, repo, "push") })
	if len(steps) == 0 {
		each("verdict", needs.Verdicts, func(repo string) error { return l.newest(ctx, repo, "verdict") })
	}
	return steps
}

func (l *lookup) fresh(kind string, names []string) (fresh []string) {
	for _, name := range names {
		if !l.asked[kind+" "+name] {
			l.asked[kind+" "+name], fresh = true, append(fresh, name)
		}
	}
	return fresh
}

// together runs steps a few at a time, and returns the first error.
func together(steps []func() error) error {
	const workers = 8
	failures := make([]error, workers)
	var group sync.WaitGroup
	for w := range workers {
		group.Go(func() {
			for i := w; i < len(steps) && failures[w] == nil; i += workers {
				failures[w] = steps[i]()
			}
		})
	}
	group.Wait()
	if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
		return failures[i]
	}
	return nil
}

// add verifies a record, proves it under the checkpoint and folds it, unless the fold has it.
func (l *lookup) add(ctx context.Context, stored []byte) error {
	seq := peek(stored).Seq
	l.mu.Lock()
	had := seq >= l.before || l.added[seq]
	l.added[seq] = true
	l.mu.Unlock()
	if had {
		return nil
	}
	doc, verdict, err := l.check(stored)
	if err == nil {
		err = l.prove(ctx, verdict)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fold.Read(doc)()
}

// list adds what a filter finds, but for jobs, which are fetched only once something names them.
func (l *lookup) list(ctx context.Context, f client.Filter) error {
	f.Limit = wire.MaxLimit
	for stored, err := range l.api.List(ctx, f) {
		if err == nil && peek(stored).Ver != record.VerExecution {
			err = l.add(ctx, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) job(ctx context.Context, id string) error {
	stored, err := l.api.Record(ctx, id)
	switch {
	case client.HasCode(err, wire.CodeNotFound), errors.Is(err, client.ErrUnsealed):
		return nil // its change gets an exception
	case err != nil:
		return err
	}
	return l.add(ctx, stored)
}

// enrolment adds the admin links in a job's bundle. The org's list of them leaves out its runners' enrolments.
func (l *lookup) enrolment(ctx context.Context, job string) error {
	text, err := l.api.JobBundle(ctx, job)
	if err != nil {
		return err
	}
	var bundle proof.Bundle
	if err := json.Unmarshal(text, &bundle); err != nil {
		return client.WrongAnswerf("the bundle of job %s can't be read: %v", job, err)
	}
	for _, included := range bundle.Records {
		if peek(included.Record).Ver != record.VerAdmin {
			continue
		}
		if err := l.add(ctx, included.Record); err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) commits(ctx context.Context, commits []string) error {
	keys := make([]wire.Key, len(commits))
	for i, commit := range commits {
		keys[i] = wire.CommitKey(commit)
	}
	found, cut, err := l.api.Find(ctx, keys)
	if err != nil {
		return err
	}
	for _, key := range cut {
		l.notef("%s has more records than can be looked up, and the oldest were left out; a report from an export has them all", key)
	}
	for _, stored := range found {
		if peek(stored).Ver == record.VerExecution {
			continue
		}
		if err := l.add(ctx, stored); err != nil {
			return err
		}
	}
	return nil
}

// newest adds a repository's last push or verdict from before the part that was read, under any name that it has had.
func (l *lookup) newest(ctx context.Context, repo, what string) error {
	names, err := l.api.RepoNames(ctx, repo)
	if err != nil {
		return err
	}
	for _, name := range append([]string{repo}, names.Earlier...) {
		if err := l.newestNamed(ctx, name, what); err != nil {
			return err
		}
	}
	return nil
}

func (l *lookup) newestNamed(ctx context.Context, repo, what string) error {
	searched, named := 0, false
	for stored, err := range l.api.List(ctx, client.Filter{Repo: repo, Limit: 16, Grow: true}) {
		if err != nil {
			return err
		}
		h := peek(stored)
		if h.Seq >= l.before {
			continue
		}
		found := h.Event == what || what == "verdict" && h.Ver == record.VerVerdict
		// One forge record ties this name to the repository's id.
		if found || h.Ver == record.VerForge && !named {
			named = named || h.Ver == record.VerForge
			if err := l.add(ctx, stored); err != nil || found && l.suffices(repo, h) {
				return err
			}
		}
		searched++
		if searched == maxLookBack {
			l.notef("no %s of %s is among its last %d records before the period; a report from an export looks further", what, repo, searched)
			break
		}
	}
	return nil
}

// suffices reports whether a push or a verdict that was just added ends the search. Not every verdict counts.
func (l *lookup) suffices(repo string, h hint) bool {
	if h.Ver == record.VerForge {
		at, _ := time.Parse(time.RFC3339, h.At)
		return at.Before(l.since)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fold.GatedBefore(repo, l.before)
}

func (l *lookup) notef(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}
