package origin

import (
	"cmp"
	"context"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

const (
	// maxSince is how far back on the base a job's start is looked for, and mergedWithin how many commits after it are read.
	maxSince     = 50_000
	mergedWithin = 1000
)

// startOf returns the commit on which a job began or, if a rebase has replaced that, the one that its branch left the base at.
func (s *search) startOf(job *record.Record) (string, error) {
	began := job.Subject.BaseCommit.Or("")
	_, found, err := s.treeOf(began)
	if found {
		return began, nil
	}
	return job.Subject.ReviewedCommit.Or(""), err
}

// isSpent reports whether an edit reached the base before the commit did. Whoever brings that content back is not the job.
func (s *search) isSpent(ctx context.Context, e *edit, f *file) (bool, error) {
	commits, err := s.baseSince(ctx, s.starts[e.job], f.node.floor)
	if err != nil {
		return false, err
	}
	for _, c := range commits {
		spent, err := s.brings(ctx, c, e, f)
		if err != nil || spent {
			return spent, err
		}
	}
	return false, nil
}

// A step is a commit of the base, with its first parent's tree and its own.
type step struct {
	before, after git.Tree
	// patches has the digests of its files, once they were needed.
	patches []git.FilePatch
}

// brings reports whether a commit of the base made an edit, or left the file as f does.
func (s *search) brings(ctx context.Context, st *step, e *edit, f *file) (bool, error) {
	before, beforeErr := st.before.Entry(e.path)
	after, afterErr := st.after.Entry(e.path)
	if err := cmp.Or(beforeErr, afterErr); err != nil || before == after {
		return false, err
	}
	if after.ID == e.after || after == f.New && after.ID != "" {
		return true, nil
	}
	if e.patch == "" || e.patch != f.patch {
		return false, nil
	}
	if st.patches == nil {
		changes, err := st.before.Diff(st.after)
		if err == nil {
			st.patches, err = s.History.Patches(ctx, st.before, st.after, changes)
		}
		if err != nil {
			return false, err
		}
	}
	return slices.ContainsFunc(st.patches, func(p git.FilePatch) bool { return p.Digest == e.patch }), nil
}

// baseSince returns the first commits that the base gained after start, up to floor.
// If the clone lacks start, the job can't have begun on the base, and they are the newest ones.
func (s *search) baseSince(ctx context.Context, start, floor string) ([]*step, error) {
	span := [2]string{start, floor}
	if steps, seen := s.since[span]; seen || floor == "" || start == floor {
		return steps, nil
	}
	tree, found, err := s.treeOf(start)
	if err != nil {
		return nil, err
	}
	limit, revs := lookBack, []string{floor}
	if found && tree.ID != start {
		limit, revs = maxSince, append(revs, "^"+start)
	}
	commits, err := s.History.FirstParents(ctx, limit, revs...)
	if err != nil {
		return nil, err
	}
	var steps []*step
	for _, c := range commits[max(0, len(commits)-mergedWithin):] {
		if len(c.Parents) == 0 {
			continue
		}
		before, beforeErr := s.objects.Tree(c.Parents[0])
		after, afterErr := s.objects.Tree(c.Tree)
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return nil, err
		}
		steps = append(steps, &step{before: before, after: after})
	}
	s.since[span] = steps
	return steps, nil
}
