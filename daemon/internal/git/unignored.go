package git

import (
	"context"
	"os"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// WouldCommit returns, from the top, those of some absolute paths that the user's `git add -A` would now store.
func (r *Repo) WouldCommit(ctx context.Context, paths []string) ([]string, error) {
	return r.user.wouldCommit(ctx, r.Top, paths)
}

// WouldCommit is [Repo.WouldCommit] for the work tree at top.
func WouldCommit(ctx context.Context, top string, paths []string) ([]string, error) {
	return newProgram(top, os.Environ()).wouldCommit(ctx, top, paths)
}

func (g program) wouldCommit(ctx context.Context, top string, paths []string) ([]string, error) {
	var pathspecs []string
	for _, path := range paths {
		if rel, inside := fspath.Rel(path, top); inside {
			pathspecs = append(pathspecs, ":(literal)"+rel)
		}
	}
	if len(pathspecs) == 0 {
		return nil, nil
	}
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate", "--"}
	return g.list(ctx, append(args, pathspecs...)...)
}
