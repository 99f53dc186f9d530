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
	// A clean rebase and a clean merge both give the tree of the approved commit, merged with where the head left the base.
	fork, err := g.History.MergeBase(ctx, q.Base, q.Head.ID)
	if err != nil || fork == "" {
		return changed, err
	}
	same, err := g.History.IsPlainMerge(ctx, git.Commit{ID: q.Head.ID, Tree: q.Head.Tree, Parents: []string{fork}}, commit)
	if err != nil || !same {
		return changed, err
	}
	return "", nil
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
		switch counts, err := g.verdictCounts(ctx, q, v); {
		case err != nil:
			return "", err
		case counts && record.Is(v.Patch, q.Patch):
			return "", nil
		case counts:
			why = changed
		}
	}
	return why, nil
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
	base, err := g.History.Resolve(ctx, v.Base.String())
	if errors.Is(err, git.ErrNoCommit) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if fork, err := g.History.MergeBase(ctx, base, q.Base); err != nil || fork != base {
		return false, err
	}
	for _, err := range g.API.List(ctx, client.Filter{Doubting: v.RecordID}) {
		return false, err
	}
	return true, nil
}
