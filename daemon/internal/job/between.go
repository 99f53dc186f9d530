package job

import (
	"context"
	"fmt"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// Between describes the work that was done in the work tree at top from one moment to another, as a job's record would.
// It reads no file of the work tree, so it may be called long afterwards, and it runs no program that the repository names.
// As for a job, files that can't be compared by lines are only named. Beside an error it returns the two trees.
func Between(ctx context.Context, home state.Home, top string, from, to git.Moment) (record.Subject, error) {
	subject := record.Subject{
		Repo: record.Known(from.Remote), Ref: record.Known(to.Branch), BaseCommit: record.Known(from.Head),
		BaseTree: record.Known(from.Tree), HeadTree: record.Known(to.Tree),
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	err := describeTurn(ctx, home, from, to, &subject)
	if err != nil && (!subject.FilesTouched.IsKnown() || ctx.Err() != nil) {
		return subject, fmt.Errorf("can't compare the files of %q: %w", top, err)
	}
	return subject, nil
}

func describeTurn(ctx context.Context, home state.Home, from, to git.Moment, subject *record.Subject) error {
	r, err := git.Reopen(home, from, to)
	if err != nil {
		return err
	}
	defer r.Close()
	objects, err := r.Objects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	result, err := r.ResultAt(objects, to)
	if err != nil {
		return err
	}
	review := to.Review
	if review == (git.Reviewed{}) {
		// A job would not start without it. This work is done, so its record only lacks what was reviewed.
		review, _ = repopolicy.ReviewTurn(ctx, home, r, to)
	}
	subject.PolicyRef = record.Known(review.Ref)
	w := newWork(r, objects, result, review.Commit, subject)
	commits, committed := r.Committed(objects, from, to)
	came := arrivals{
		fetched: append(r.Fetched(ctx, to), review.Tip), merging: to.Merging,
		committed: committed, unstashed: git.Unstashed(objects, from, to, result.Changes),
	}
	if err := w.compare(ctx, came); err != nil {
		return err
	}
	if len(w.own) == 0 {
		if places := r.SetAside(ctx, from, to, commits); len(places) > 0 {
			subject.UntestedWork = record.Known(places)
		}
	}
	return w.describe(ctx)
}
