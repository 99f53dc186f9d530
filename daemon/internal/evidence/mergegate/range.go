package mergegate

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// parallel bounds the commits, and so the requests, in flight.
const parallel = 8

// A mergedJob is a job that meets the terms, and whose commit was provably merged.
type mergedJob struct {
	job  Job
	head string
}

// judgeRange judges a first-parent history, newest first, by trees and merge links.
func (g Gate) judgeRange(ctx context.Context, commits []git.Commit) ([]Verdict, error) {
	verdicts, merged := make([]Verdict, len(commits)), make([]*mergedJob, len(commits))
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, c := range commits {
		group.Go(func() error {
			s, err := g.target.open(running, c, c)
			if err != nil {
				return err
			}
			defer s.close()
			verdicts[i], err = g.byTree(running, c, s)
			if err == nil {
				merged[i], err = g.byLinks(running, &verdicts[i])
			}
			if err == nil {
				err = g.contest(running, s, &verdicts[i])
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, m := range merged {
		if m != nil && i+1 < len(commits) && len(commits[i].Parents) == 1 {
			if err := g.byRebase(ctx, m, verdicts[i:]); err != nil {
				return nil, err
			}
		}
	}
	return verdicts, nil
}

// byLinks adds the jobs whose merge links name v's commit, until one attests it.
func (g Gate) byLinks(ctx context.Context, v *Verdict) (*mergedJob, error) {
	tried := map[string]bool{}
	for hint, err := range listed[record.Merge](ctx, g.API, client.Filter{Commit: v.ID}, maxListed) {
		if err != nil {
			return nil, err
		}
		if hint.Ver != record.VerMerge || !record.Is(hint.MergeCommit, v.ID) || !record.ValidID(hint.JobID) || tried[hint.JobID] {
			continue
		}
		tried[hint.JobID] = true
		job, proven, err := g.prove(ctx, hint.JobID)
		if err != nil {
			return nil, err
		}
		if proven == nil {
			v.add(job, ByMerge, Unsatisfied)
			continue
		}
		own, err := g.ownCommit(ctx, &proven.Record)
		if err != nil {
			return nil, err
		}
		for _, m := range proven.Merges {
			if !record.Is(m.MergeCommit, v.ID) {
				continue
			}
			status, unmet, err := g.judgeLink(ctx, v.Commit, own, &proven.Record, &m)
			if err != nil {
				return nil, err
			}
			job.PRURL, job.Unmet = m.PRURL.Or(""), unmet
			if len(unmet) > 0 || own == nil {
				v.add(job, ByMerge, status)
				continue
			}
			passed, err := g.addMerged(ctx, v, job, *own)
			if err != nil || passed != nil {
				return passed, err
			}
		}
	}
	return nil, nil
}

// addMerged judges the head of a pull request as it would have been before its merge. It returns nil unless that passes.
func (g Gate) addMerged(ctx context.Context, v *Verdict, job Job, head git.Commit) (*mergedJob, error) {
	s, err := g.target.open(ctx, v.Commit, head)
	if err != nil {
		return nil, err
	}
	defer s.close()
	job.Unmet, err = g.Terms.unreviewed(ctx, s, job.record)
	if err != nil {
		return nil, err
	}
	// A later job on the same tree may pass where this one doesn't, or clear a failure that came after it.
	asHead, err := g.byTree(ctx, head, s)
	if err != nil {
		return nil, err
	}
	asHead.add(job, ByMerge, Unsatisfied)
	if err := g.contest(ctx, s, &asHead); err != nil {
		return nil, err
	}
	v.cut = v.cut || asHead.cut
	for _, seen := range asHead.Records {
		if seen.Standing != "" && head.Tree != v.Tree {
			seen.OnTree = false
			v.Records = append(v.Records, seen)
		}
	}
	for _, against := range asHead.Nearest {
		v.add(against, ByMerge, Unsatisfied)
	}
	if asHead.Status != Attested {
		return nil, nil
	}
	passed := *asHead.Job
	passed.PRURL = job.PRURL
	v.add(passed, ByMerge, Unsatisfied)
	return &mergedJob{passed, head.ID}, nil
}

// ownCommit returns the commit that a job ended at, or nil if the checkout doesn't have it.
func (g Gate) ownCommit(ctx context.Context, r *record.Record) (*git.Commit, error) {
	head := r.Subject.HeadCommit.Or("")
	if !record.IsObjectID(head) {
		return nil, nil
	}
	own, err := g.History.Commit(ctx, head)
	if errors.Is(err, git.ErrNoCommit) {
		return nil, nil
	}
	return &own, err
}

// judgeLink returns the conditions that a link to c fails, and the status that c has if there are any.
func (g Gate) judgeLink(ctx context.Context, c git.Commit, own *git.Commit, r *record.Record, m *record.Merge) (Status, []Unmet, error) {
	// The job is held to the tree of its own commit, where the checkout has that.
	head, tree := r.Subject.HeadCommit.Or(""), r.Subject.HeadTree.Or("")
	if own != nil {
		tree = own.Tree
	}
	unmet := g.Terms.unmet(r, tree)
	fail := func(status Status, condition, format string, args ...any) (Status, []Unmet, error) {
		return status, append(unmet, unmetf(condition, format, args...)), nil
	}

	switch {
	case !isPullOf(m.PRURL.Or(""), g.Terms.Repo):
		return fail(Unsatisfied, "pull-request", "%s is not one of %s", quote(m.PRURL), g.Terms.Repo)
	case record.Is(m.HeadMatches, false):
		return fail(Changed, "head-matches", "the job ended at %.12s, and the pull request was merged at %.12s",
			r.Subject.HeadCommit, m.MergedHead)
	case !record.Is(m.HeadMatches, true) || !record.IsObjectID(head) || !record.Is(m.MergedHead, head):
		return fail(Unsatisfied, "head-matches", "it is unknown whether the job's own commit was merged")
	case c.ID == head:
		return Unsatisfied, unmet, nil
	case len(c.Parents) == 1 && own == nil: // a link alone says nothing of what a squash or a rebase holds
		return fail(Unsatisfied, "merge", "this clone lacks the job's commit %.12s, so the files can't be compared; "+
			"run `git fetch origin '+refs/pull/*/head:refs/pull/*'`", head)
	case len(c.Parents) != 1 && (len(c.Parents) != 2 || c.Parents[1] != head):
		return fail(Changed, "merge", "the commit merges something other than just the job's commit %.12s", head)
	}
	// GitHub also reports a merge that was made by hand and pushed, and that can hold anything.
	plain, err := g.History.IsPlainMerge(ctx, c, head)
	if err == nil && !plain && own != nil {
		plain, err = g.History.IsCherryPick(ctx, c, *own)
	}
	if err == nil && !plain {
		return fail(Changed, "merge", "the commit holds changes beyond a plain merge of the job's commit %.12s", head)
	}
	return Unsatisfied, unmet, err
}

// isPullOf reports whether url is that of one of repo's pull requests.
func isPullOf(url, repo string) bool {
	address, pulls := record.RepoName(url), repo+"/pull/"
	return len(address) > len(pulls) && record.SameName(address[:len(pulls)], pulls)
}

// byRebase attests the earlier commits of a pull request that was rebased to end
// at branch[0]. A link doesn't say how many there were, so each must be a cherry-pick
// of its original.
func (g Gate) byRebase(ctx context.Context, m *mergedJob, branch []Verdict) error {
	originals, err := g.History.FirstParents(ctx, len(branch), m.head, "^"+branch[0].ID)
	if err != nil || len(originals) < 2 {
		return err
	}
	for i, original := range originals {
		if same, err := g.History.IsCherryPick(ctx, branch[i].Commit, original); err != nil || !same {
			return err
		}
		if !slices.ContainsFunc(branch[i].Records, func(seen Seen) bool { return seen.Standing == Stands }) {
			branch[i].add(m.job, ByRebase, Unsatisfied)
		}
	}
	return nil
}
