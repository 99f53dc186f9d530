package git

import (
	"context"
	"os"
)

// Top returns the top of the work tree around dir.
func Top(ctx context.Context, dir string) (string, error) {
	return newProgram(dir, os.Environ()).text(ctx, "rev-parse", "--show-toplevel")
}

// Untracked lists the untracked files below dir, ignored ones too, that match a pathspec.
func Untracked(ctx context.Context, dir string, pathspecs ...string) ([]string, error) {
	return newProgram(dir, os.Environ()).list(ctx, append([]string{"ls-files", "-z", "--others", "--"}, pathspecs...)...)
}

// Unignored lists the files below dir that a job's tree would hold, or those of them that match a pathspec.
func Unignored(ctx context.Context, dir string, pathspecs ...string) ([]string, error) {
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate", "--"}
	return newProgram(dir, os.Environ()).list(ctx, append(args, pathspecs...)...)
}
