package mergegate

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// LocatePull finds the two ends of a pull request, BASE..HEAD. The target's one commit is the head, and its settings are BASE's.
func LocatePull(ctx context.Context, h git.History, home state.Home, span string) (*Target, error) {
	t := &Target{history: h, named: true}
	if _, err := os.Stat(home.Dir); err == nil {
		t.home = home
	}
	from, to, _ := strings.Cut(span, "..")
	if from == "" || to == "" || to[0] == '.' {
		return nil, fmt.Errorf("%q is not BASE..HEAD, with both ends and two dots", span)
	}
	start, err := t.unmoved(ctx, from)
	if err == nil {
		start, err = h.Resolve(ctx, start)
	}
	if err != nil {
		return nil, fmt.Errorf("the base: %w", err)
	}
	commits, err := h.Range(ctx, start, to)
	if err != nil {
		return nil, err
	}
	t.Commits, t.Base = commits[:1], Base{from, start}
	t.projectFrom = t.Base
	return t, nil
}

// CheckPull judges a pull request that [LocatePull] found. An error means that there is no verdict.
func (g Gate) CheckPull(ctx context.Context, target *Target, getenv func(string) string) (*PullReport, error) {
	strict, err := g.Check(ctx, target, getenv)
	if err != nil {
		return nil, err
	}
	head := strict.Commits[0]
	r := &PullReport{
		OK: strict.OK, Org: g.Org, Repo: strict.Repo, PRURL: g.Terms.PRURL, Base: target.Base, Head: head.ID, HeadTree: head.Tree,
		Problems: []Problem{}, Unchecked: strict.Unchecked,
	}
	if r.OK {
		r.Passes = []Job{*head.Job}
	} else {
		r.Problems = []Problem{{
			Code: record.ProblemUntested, Commit: head.ID, Detail: "no pass of the guard counts for it", Cure: "run `countersign test` on it",
		}}
	}
	r.Commits = []PullCommit{{ID: head.ID, Subject: head.Subject, Origin: record.OriginUnrecorded, Jobs: []string{}, Problems: r.Problems}}
	return r, nil
}
