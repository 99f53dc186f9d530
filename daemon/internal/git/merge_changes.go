package git

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// MergeChanges returns what a merge commit holds that merging its parents would not have given, sorted by path.
// Old is what git's own merge gives, conflict markers and all, so the clone may lack that object.
// No attributes or merge drivers play a part, since the work under judgement could choose them.
func (h History) MergeChanges(ctx context.Context, c Commit) ([]Change, error) {
	r, err := h.asStore(ctx)
	if err != nil {
		return nil, err
	}
	s, err := r.store()
	if err != nil {
		return nil, err
	}
	defer s.remove()
	merged, err := s.mergeAll(ctx, c.Parents)
	if err != nil {
		return nil, fmt.Errorf("can't repeat the merge %.12s, which takes a full clone and git 2.39 or later: %w", c.ID, err)
	}
	if merged == c.Tree {
		return nil, nil
	}
	objects, err := openObjects(ctx, s.program, func() {})
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	return objects.Diff(merged, c.Tree)
}

// mergeAll returns the tree that merging two or more commits gives, with any conflicts left in it.
func (g program) mergeAll(ctx context.Context, commits []string) (tree string, err error) {
	g = g.asMerger()
	out, err := g.text(ctx, "merge-tree", "--write-tree", "--allow-unrelated-histories", commits[0], commits[1])
	tree, _, _ = strings.Cut(out, "\n")
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 && tree != "" { // a conflict
		err = nil
	}
	if err != nil || len(commits) == 2 {
		return tree, err
	}
	both, err := g.text(ctx, "commit-tree", "--no-gpg-sign", "-m", "merge", "-p", commits[0], "-p", commits[1], tree)
	if err != nil {
		return "", err
	}
	return g.mergeAll(ctx, slices.Concat([]string{both}, commits[2:]))
}

// asMerger returns a git that can make the commits that a merge needs.
func (g program) asMerger() program {
	return g.with("GIT_AUTHOR_NAME=countersign", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=countersign", "GIT_COMMITTER_EMAIL=")
}
