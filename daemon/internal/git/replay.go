package git

import (
	"context"
	"fmt"
)

// Replay makes the changes between two trees to a third, as a rebase would. Each is named by its own id or a commit's.
// It returns the tree that results, conflicts and all, and how that differs from onto. The clone gains none of those objects.
// No attributes or merge drivers play a part, since the work under judgement could choose them.
func (h History) Replay(ctx context.Context, from, to, onto string) (tree string, changes []Change, err error) {
	r, err := h.asStore(ctx)
	if err != nil {
		return "", nil, err
	}
	s, err := r.store()
	if err != nil {
		return "", nil, err
	}
	defer s.remove()
	// Stand-ins set the merge base, for which git 2.39 has no option. A file stays in its folder, whatever became of the others there.
	g := s.asMerger().with("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=merge.directoryRenames", "GIT_CONFIG_VALUE_0=false")
	var parent, commits []string
	for _, id := range []string{from, onto, to} {
		commit, err := g.text(ctx, append([]string{"commit-tree", "--no-gpg-sign", "-m", "replay", id + "^{tree}"}, parent...)...)
		if err != nil {
			return "", nil, err
		}
		commits = append(commits, commit)
		parent = []string{"-p", commits[0]}
	}
	tree, err = g.mergeAll(ctx, commits[1:])
	if err != nil {
		return "", nil, fmt.Errorf("can't repeat the rebase of %.12s, which takes a full clone and git 2.39 or later: %w", to, err)
	}
	objects, err := openObjects(ctx, s.program, func() {})
	if err != nil {
		return "", nil, err
	}
	defer objects.Close()
	changes, err = objects.Diff(onto, tree)
	return tree, changes, err
}
