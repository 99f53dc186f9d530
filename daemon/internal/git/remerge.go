package git

import (
	"context"
	"fmt"
)

// IsPlainMerge reports whether c's tree is just what merging head into its first parent gives.
func (h History) IsPlainMerge(ctx context.Context, c Commit, head string) (bool, error) {
	if len(c.Parents) == 0 {
		return false, nil
	}
	return h.inScratch(ctx, func(g program) (bool, error) { return g.mergesTo(ctx, c, c.Parents[0], head) })
}

// IsCherryPick reports whether c's tree is just what picking original onto c's parent gives.
// Patch ids would not do: they ignore where in a file a change lands, and differ when a line near it does.
func (h History) IsCherryPick(ctx context.Context, c, original Commit) (bool, error) {
	if len(c.Parents) != 1 || len(original.Parents) != 1 {
		return false, nil
	}
	return h.inScratch(ctx, func(g program) (bool, error) {
		// A stand-in for c's parent sets the merge base, for which git 2.39 has no option.
		onto, err := g.text(ctx, "commit-tree", "--no-gpg-sign", "-m", "onto", "-p", original.Parents[0], c.Parents[0]+"^{tree}")
		if err != nil {
			return false, err
		}
		return g.mergesTo(ctx, c, onto, original.ID)
	})
}

// mergesTo reports whether merging two commits gives c's tree. A conflict gives no tree.
func (g program) mergesTo(ctx context.Context, c Commit, ours, theirs string) (bool, error) {
	tree, err := g.lookup(ctx, "merge-tree", "--write-tree", "--allow-unrelated-histories", ours, theirs)
	if err != nil {
		return false, fmt.Errorf("can't repeat the merge %s, which takes a full clone and git 2.39 or later: %w", c.ID, err)
	}
	return tree == c.Tree, nil
}

// inScratch gives ask a git whose new objects are thrown away.
// No attributes or merge drivers play a part, since the work under judgement could choose them.
func (h History) inScratch(ctx context.Context, ask func(program) (bool, error)) (bool, error) {
	r, err := h.asStore(ctx)
	if err != nil {
		return false, err
	}
	if ids := shallowCommits(r.commonDir); len(ids) > 0 { // or the search for a merge base would fail at the clone's edge
		r.settings.files["shallow"] = ids
	}
	s, err := r.store()
	if err != nil {
		return false, err
	}
	defer s.remove()
	return ask(s.asMerger())
}
