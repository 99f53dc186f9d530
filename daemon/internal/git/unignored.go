package git

import (
	"context"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// WouldCommit returns, from the top, those of some absolute paths that the user's `git add -A` would now store.
func (r *Repo) WouldCommit(ctx context.Context, paths []string) ([]string, error) {
	var pathspecs []string
	for _, path := range paths {
		if rel, inside := fspath.Rel(path, r.Top); inside {
			pathspecs = append(pathspecs, ":(literal)"+rel)
		}
	}
	if len(pathspecs) == 0 {
		return nil, nil
	}
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate", "--"}
	return r.user.list(ctx, append(args, pathspecs...)...)
}
