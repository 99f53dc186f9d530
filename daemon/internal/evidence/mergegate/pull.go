package mergegate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/evidence/origin"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// LocatePull finds the two ends of a pull request, BASE..HEAD. The target's one commit is the head, and its settings are BASE's.
func LocatePull(ctx context.Context, h git.History, home state.Home, span string) (*Target, error) {
	t := newTarget(h, home, true)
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

// A pullCheck is one run of [Gate.CheckPull].
type pullCheck struct {
	Gate
	report *PullReport
	// earlier are the repository's earlier names.
	earlier []string
	origins *origin.Trace
	// commits are oldest first, so head is the last.
	commits []*pullCommit
	head    *pullCommit
	// workers are the jobs whose work the commits hold.
	workers []*record.Record
	// passes are the newest that count: none is on an ancestor of another's commit.
	passes []*guardRun
	// proofs has each bundle that was fetched, by job.
	proofs map[string]proofOf
}

type proofOf struct {
	job    Job
	proven *verify.Proven
}

// CheckPull judges a pull request that [LocatePull] found. An error means that there is no verdict.
func (g Gate) CheckPull(ctx context.Context, target *Target, getenv func(string) string) (*PullReport, error) {
	p := &pullCheck{Gate: g, proofs: map[string]proofOf{}}
	who, err := p.begin(ctx, target, getenv)
	if err != nil {
		return nil, err
	}
	head := target.Commits[0]
	p.report = &PullReport{
		Org: p.Org, Repo: p.Terms.Repo, PRURL: p.Terms.PRURL, Base: target.Base, Head: head.ID, HeadTree: head.Tree,
		Unchecked: slices.Clone(target.unchecked),
	}
	// Here git's diff shows each change to a policy file, so a host need not have had any to check.
	p.Terms.AllowIntegrity = append(slices.Clone(g.Terms.AllowIntegrity), record.IntegrityUnconfigured)
	if err := p.learnNames(ctx, who); err != nil {
		return nil, err
	}
	s, err := target.open(ctx, head, head)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := p.traceCommits(ctx, s); err != nil {
		return nil, err
	}
	for _, rule := range []func(context.Context) error{
		p.findRuns, p.requireTest, p.weighFailures, p.weighRefusals, p.weighSuite, p.requireRecords, p.weighRules, p.weighDeletedTests,
		p.applyApprovals,
	} {
		if err := rule(ctx); err != nil {
			return nil, err
		}
	}
	return p.finish(), nil
}

// learnNames finds the other names under which the repository's jobs are recorded.
// A commit with no record passes, so a token that can't see some of them would let agent work through.
func (p *pullCheck) learnNames(ctx context.Context, who wire.Caller) error {
	if who.DaemonID != "" {
		return fmt.Errorf("the token reads only the records of host %s; set KIWI_TOKEN to a read token", who.DaemonID)
	}
	if p.Terms.Repo == "" {
		return ErrNoRepoName
	}
	names, err := p.API.RepoNames(ctx, p.Terms.Repo)
	if isUnknownRoute(err) {
		return fmt.Errorf("the control plane is too old to find records by content, which --pr needs; upgrade it: %w", err)
	}
	if err != nil {
		return err
	}
	if err := readsEarlier(who, names); err != nil {
		return err
	}
	unread := slices.DeleteFunc(slices.Clone(names.Forks), func(name string) bool { return wire.Covers(who.Repos, name) })
	if len(unread) > 0 {
		p.unchecked("jobs that ran in a clone of the fork %s, since the token doesn't read its records", listOf(unread, 0))
	}
	p.earlier, p.Terms.otherNames = names.Earlier, slices.Concat(names.Earlier, names.Forks)
	return nil
}

// proof is [Gate.prove], once a job. The job is a copy.
func (p *pullCheck) proof(ctx context.Context, jobID string) (Job, *verify.Proven, error) {
	have, fetched := p.proofs[jobID]
	if !fetched {
		var err error
		have.job, have.proven, err = p.prove(ctx, jobID)
		if err != nil {
			return Job{}, nil, err
		}
		p.proofs[jobID] = have
	}
	return have.job, have.proven, nil
}

// raise records a problem of a commit. curedBy is the flag or the job that has ended it, or "".
func (p *pullCheck) raise(c *pullCommit, problem Problem, curedBy string) {
	problem.Commit, problem.CuredBy = c.ID, curedBy
	p.report.Problems = append(p.report.Problems, problem)
}

func (p *pullCheck) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.report.Notes, text) {
		p.report.Notes = append(p.report.Notes, text)
	}
}

func (p *pullCheck) unchecked(format string, args ...any) {
	p.report.Unchecked = append(p.report.Unchecked, fmt.Sprintf(format, args...))
}

// needsApproval is the cure of every problem but an untested commit.
const needsApproval = "get the approval of a member who had no part in the work"

// applyApprovals lets an independent approval cure what one can.
func (p *pullCheck) applyApprovals(ctx context.Context) error {
	q := approvalQuery{
		Base: p.target.Base.Commit, Head: p.head.commit, Patch: p.report.Patch, PRURL: p.Terms.PRURL, Earlier: p.earlier, Jobs: p.workers,
	}
	for _, c := range p.commits {
		q.Commits = append(q.Commits, c.commit)
	}
	reviews, err := p.approvals(ctx, q)
	if err != nil {
		return err
	}
	p.report.Approvers = reviews.By
	p.report.Notes = slices.Concat(p.report.Notes, reviews.Uncounted, reviews.Notes)
	for _, who := range reviews.Objections {
		p.note("%s still asks for changes", who)
	}
	for i, problem := range p.report.Problems {
		if len(reviews.By) > 0 && problem.Approvable() && problem.CuredBy == "" {
			p.report.Problems[i].CuredBy = reviews.By[0]
		}
	}
	return nil
}

// finish sorts the problems into those that hold the pull request back and those that were cured.
func (p *pullCheck) finish() *PullReport {
	r := p.report
	raised, open := r.Problems, map[string][]Problem{}
	r.Problems = []Problem{}
	for _, problem := range raised {
		if problem.CuredBy != "" {
			problem.Cure = ""
			r.Cured = append(r.Cured, problem)
		} else {
			r.Problems, open[problem.Commit] = append(r.Problems, problem), append(open[problem.Commit], problem)
		}
	}
	for _, c := range p.commits {
		row := PullCommit{ID: c.ID, Subject: c.Subject, Origin: c.Origin, Jobs: []string{}, Problems: append([]Problem{}, open[c.ID]...)}
		for _, job := range c.Jobs {
			row.Jobs = append(row.Jobs, job.JobID)
		}
		r.Commits = append(r.Commits, row)
	}
	r.OK = len(r.Problems) == 0
	return r
}
