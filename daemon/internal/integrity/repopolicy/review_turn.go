package repopolicy

import (
	"cmp"
	"context"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
)

// ReviewTurn finds what counted as reviewed at the end of some work that is over, in a repository from [git.Reopen].
// It asks no remote, so a new commit of the policy ref is believed only where no sandbox stood between the agent and its user.
func ReviewTurn(ctx context.Context, home state.Home, r *git.Repo, end git.Moment) (git.Reviewed, error) {
	rv := &Review{options: ReviewOptions{Repo: r, Home: home, Offline: true, Notef: func(string, ...any) {}}, last: end.Position()}
	// The host forgets a job's move once the ref is elsewhere, so it must be shown the refs of today.
	now, err := r.Position(ctx)
	if err != nil {
		return git.Reviewed{}, err
	}
	rv.moves, err = loadMoves(home, r.GitDirs(), now, "")
	if err == nil {
		err = rv.resolve(ctx, rv.moves.trusted(r.Refs))
	}
	if err == nil {
		rv.committed, err = rv.mergeBase(ctx, r.Base)
	}
	if tip := rv.last.Refs[rv.follows]; !end.Confined && tip == rv.moves.trusted(rv.last.Refs)[rv.follows] {
		rv.Tip = cmp.Or(r.FetchedTo(ctx, rv.follows, tip), rv.Tip)
	}
	if err == nil && end.Head != "" && rv.Tip != "" {
		err = rv.followHead(ctx)
	}
	if err == nil {
		err = rv.takeInMerge(ctx)
	}
	if err != nil {
		return git.Reviewed{}, err
	}
	return rv.Reviewed(), nil
}

// Reviewed returns what counts as reviewed, as [Review.Follow] last saw it.
func (rv *Review) Reviewed() git.Reviewed {
	return git.Reviewed{Ref: rv.Name(), Tip: rv.Tip, Commit: rv.Commit}
}
