package git

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
)

// Unseen names the changes in the work tree that `git add -A` leaves out, as the job's tree does: the job's own, and earlier ones.
// It runs git only for a submodule, or for a file that git is told not to look at.
func (r *Repo) Unseen(ctx context.Context, result *Result) (own, earlier []string, err error) {
	nested, marked := map[string]string{}, map[string]entry{}
	for _, e := range r.before {
		switch {
		case e.entry().IsSubmodule():
			nested[e.path] = e.entry().ID
		case e.assumed && !e.skipped, e.skipped && r.large[e.path] == "" && r.unwatched[e.path] != stamp{}:
			marked[e.path] = e
		}
	}
	for _, c := range result.Changes {
		delete(marked, c.Path)
		delete(nested, c.Path)
		if c.New.IsSubmodule() {
			nested[c.Path] = c.New.ID
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(nested)) {
		if !exists(filepath.Join(r.Top, dir, ".git")) || r.IsWorktree(dir) {
			continue
		}
		switch paths, err := r.uncommittedIn(ctx, dir, nested[dir]); {
		case err == nil && len(paths) == 0:
		case r.anyWritten(filepath.Join(r.Top, dir), paths):
			own = append(own, "submodule "+dir)
		default: // one that can't be read may hold anything
			earlier = append(earlier, "submodule "+dir)
		}
	}
	differing, err := r.differFromDisk(ctx, marked)
	for _, path := range differing {
		earlier = append(earlier, "file "+path)
	}
	return own, earlier, err
}

// uncommittedIn reads a nested repository's index and objects, and none of its settings, which are the agent's.
func (r *Repo) uncommittedIn(ctx context.Context, dir, commit string) ([]string, error) {
	gitDir, err := r.nested(dir).gitDir(ctx)
	if err != nil {
		return nil, err
	}
	return r.uncommitted(ctx, worktree{top: filepath.Join(r.Top, dir), gitDir: gitDir}, commit, "GIT_OBJECT_DIRECTORY="+gitDir+"/objects")
}

// differFromDisk returns the paths of the entries whose files have other content.
func (r *Repo) differFromDisk(ctx context.Context, entries map[string]entry) ([]string, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	s, err := r.newStage(indexFiles{})
	if err != nil {
		return nil, err
	}
	defer s.remove()
	var lines []string
	for _, e := range entries {
		lines = append(lines, e.line())
	}
	if err := s.update(ctx, lines, "--index-info"); err != nil {
		return nil, err
	}
	if _, err := s.text(ctx, "update-index", "-q", "--really-refresh"); err != nil {
		return nil, err
	}
	return s.list(ctx, "diff-files", "-z", "--name-only")
}
