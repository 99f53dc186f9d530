package mergegate

import (
	"context"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// rollback returns a condition if the scope's commit takes its branch back to a tree that passed before the branch moved on.
// Such a pass says nothing of the commit, whose whole effect is to undo what came since.
func (s *scope) rollback(ctx context.Context, proven *verify.Proven) ([]Unmet, error) {
	if len(s.commit.Parents) == 0 {
		return nil, nil
	}
	saw, err := s.sawParent(ctx, proven.Record.Subject)
	if err != nil || saw {
		return nil, err
	}
	undoes, err := s.undoes(ctx, proven)
	if err != nil || !undoes {
		return nil, err
	}
	return []Unmet{unmetf("rollback", "it passed before the branch moved on, and the commit undoes what came since; "+
		"run `countersign test` on the commit")}, nil
}

// sawParent reports whether a job ran with the commit's first parent behind it, or the commit changes nothing.
func (s *scope) sawParent(ctx context.Context, job record.Subject) (bool, error) {
	parent := s.commit.Parents[0]
	before, err := s.objects.Tree(parent)
	if err != nil || before.ID == s.tree.ID || record.Is(job.BaseTree, before.ID) {
		return true, err
	}
	if slices.Contains([]record.Text{job.HeadCommit, job.BaseCommit, job.ReviewedCommit}, record.Known(parent)) {
		return true, nil
	}
	if _, found, err := s.treeOf(job.HeadCommit); !found || record.Is(job.HeadCommit, s.commit.ID) {
		return found, err
	}
	return s.leadsTo(ctx, record.Known(parent), job.HeadCommit.String())
}

// undoes reports whether the branch has had the job's work already, or loses a change that it got after the job began.
func (s *scope) undoes(ctx context.Context, proven *verify.Proven) (bool, error) {
	parent, job := s.commit.Parents[0], proven.Record.Subject
	for _, m := range proven.Merges {
		if merged, err := s.leadsTo(ctx, m.MergeCommit, parent); err != nil || merged {
			return merged, err
		}
	}
	revs := []string{parent}
	for _, start := range []record.Text{job.HeadCommit, job.BaseCommit, job.ReviewedCommit} {
		onBranch, err := s.leadsTo(ctx, start, parent)
		if err != nil {
			return false, err
		}
		if onBranch {
			if lost, err := s.losesChangeSince(start.String()); err != nil || lost {
				return lost, err
			}
			revs = append(revs, "^"+start.String())
			break
		}
	}
	since, err := s.history.FirstParents(ctx, maxListed, revs...)
	return slices.ContainsFunc(since, func(c git.Commit) bool { return c.Tree == s.tree.ID }), err
}

// losesChangeSince reports whether the commit puts a file back to what it was at an earlier one.
func (s *scope) losesChangeSince(start string) (bool, error) {
	then, err := s.objects.Tree(start)
	if err != nil {
		return false, err
	}
	_, changes, err := s.since(s.commit.Parents[0])
	for _, c := range changes {
		if was, err := then.Entry(c.Path); err != nil || was == c.New {
			return true, err
		}
	}
	return false, err
}
