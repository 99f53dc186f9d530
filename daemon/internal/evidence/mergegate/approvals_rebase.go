package mergegate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// outgrown returns why an approval of a commit doesn't hold for the head, or "".
func (g Gate) outgrown(ctx context.Context, q approvalQuery, commit string) (string, error) {
	if commit == q.Head.ID {
		return "", nil
	}
	if !record.IsObjectID(commit) {
		return "it names no commit", nil
	}
	changed := fmt.Sprintf("it is of commit %.12s, and the work has changed since", commit)
	_, err := g.History.Resolve(ctx, commit)
	if errors.Is(err, git.ErrNoCommit) {
		return g.outgrownByVerdict(ctx, q, commit, changed)
	}
	if err != nil {
		return "", err
	}
	same, err := g.isCleanUpdate(ctx, q, commit)
	if err != nil || !same {
		return changed, err
	}
	return "", nil
}

// isCleanUpdate reports whether the head is a clean rebase or merge of a commit.
// Both give the tree of that commit, merged with where the head left the base.
func (g Gate) isCleanUpdate(ctx context.Context, q approvalQuery, commit string) (bool, error) {
	// On an older base, the head would pass off the base's own commits as approved, though they may have been reverted since.
	forksThen, err := g.History.AllMergeBases(ctx, q.Base, commit)
	if err != nil {
		return false, err
	}
	for _, fork := range forksThen {
		if kept, err := g.isAncestor(ctx, fork, q.Head.ID); err != nil || !kept {
			return false, err
		}
	}
	// Of two merge bases, one alone can hide the undoing of the other.
	forks, err := g.History.AllMergeBases(ctx, q.Base, q.Head.ID)
	if err != nil {
		return false, err
	}
	for _, fork := range forks {
		same, err := g.History.IsPlainMerge(ctx, git.Commit{ID: q.Head.ID, Tree: q.Head.Tree, Parents: []string{fork}}, commit)
		if err != nil || !same {
			return false, err
		}
	}
	return len(forks) > 0, nil
}

// isAncestor reports whether the clone has a commit, and it is tip or comes before it.
func (g Gate) isAncestor(ctx context.Context, commit, tip string) (bool, error) {
	id, err := g.History.Resolve(ctx, commit)
	if errors.Is(err, git.ErrNoCommit) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	fork, err := g.History.MergeBase(ctx, id, tip)
	return fork == id, err
}

// outgrownByVerdict takes the diff of a commit that the clone lacks from a verdict that counts.
func (g Gate) outgrownByVerdict(ctx context.Context, q approvalQuery, commit, changed string) (string, error) {
	var all pullRecords
	if err := g.findInto(ctx, []wire.Key{wire.CommitKey(commit)}, &all); err != nil {
		return "", err
	}
	all.keepOf(append([]string{g.Terms.Repo}, q.Earlier...))
	why := fmt.Sprintf("it is of commit %.12s, which this clone lacks and no verdict from gate.fleets describes; "+
		"if the work is the same, run `git fetch origin %s`", commit, commit)
	for _, v := range all.verdicts {
		if !record.Is(v.Head, commit) || !v.Patch.IsKnown() {
			continue
		}
		counts, err := g.verdictCounts(ctx, q, v)
		if err != nil {
			return "", err
		}
		if !counts {
			continue
		}
		why = changed
		if !record.Is(v.Patch, q.Patch) {
			continue
		}
		if same, err := g.rebasesBack(ctx, q, v); err != nil || same {
			return "", err
		}
	}
	return why, nil
}

// maxForkSearch is how far behind a verdict's base its head's merge base is looked for, where no job names it.
const maxForkSearch = 100

// rebasesBack reports whether the head's changes, made to an earlier commit of the base, give the tree that a verdict judged.
// Equal patch digests don't show that: they have no line numbers, so they also fit a look-alike place.
func (g Gate) rebasesBack(ctx context.Context, q approvalQuery, v sealedVerdict) (bool, error) {
	forks, err := g.History.AllMergeBases(ctx, q.Base, q.Head.ID)
	if err != nil || len(forks) != 1 || !record.IsObjectID(v.HeadTree.String()) {
		return false, err
	}
	// The jobs need no proof, since they only say where to look.
	jobs, err := g.ofTree(ctx, v.HeadTree.String())
	if err != nil {
		return false, err
	}
	recent, err := g.History.FirstParents(ctx, maxForkSearch, v.Base.String())
	if err != nil {
		return false, err
	}
	var candidates []string
	for _, r := range jobs {
		candidates = append(candidates, r.Subject.ReviewedCommit.String())
	}
	candidates = slices.DeleteFunc(asSet(candidates), func(id string) bool { return !record.IsObjectID(id) })
	for _, c := range recent {
		candidates = append(candidates, c.ID)
	}
	work := git.Commit{ID: q.Head.ID, Parents: forks}
	for _, onto := range candidates {
		same, err := g.isAncestor(ctx, onto, q.Base)
		if same {
			judged := git.Commit{ID: v.Head.String(), Tree: v.HeadTree.String(), Parents: []string{onto}}
			same, err = g.History.IsCherryPick(ctx, judged, work)
		}
		if err != nil || same {
			return same, err
		}
	}
	return false, nil
}

// verdictCounts reports whether a host of the gate's fleets signed v, is not in doubt, and took its diff from this base's history.
// Against another base, the diff could be any part of what was approved.
func (g Gate) verdictCounts(ctx context.Context, q approvalQuery, v sealedVerdict) (bool, error) {
	if fleet, known := v.Execution.FleetID.Get(); !known || !slices.Contains(g.Terms.Fleets, fleet) {
		return false, nil
	}
	if fault, err := g.signatureOf(ctx, v.stored); fault != "" || err != nil {
		return false, err
	}
	if onBase, err := g.isAncestor(ctx, v.Base.String(), q.Base); err != nil || !onBase {
		return false, err
	}
	for _, err := range g.API.List(ctx, client.Filter{Doubting: v.RecordID}) {
		return false, err
	}
	return true, nil
}
