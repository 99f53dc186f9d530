package git

import (
	"context"
	"os"
)

// Ignores reports whether git would leave out a new file at a path from the top, which needn't exist.
// It doesn't read the index, so a job can't hide a file by taking it out of there.
func (r *Repo) Ignores(ctx context.Context, path string) (bool, error) {
	return r.user.ignores(ctx, path, "--no-index")
}

// Ignores reports whether the work tree at top ignores a path, which needn't exist. A tracked file is never ignored.
func Ignores(ctx context.Context, top, path string) (bool, error) {
	return newProgram(top, os.Environ()).ignores(ctx, path)
}

func (g program) ignores(ctx context.Context, path string, flags ...string) (bool, error) {
	args := append([]string{"check-ignore"}, flags...)
	out, err := g.lookup(ctx, append(args, "--", "./"+path)...)
	return out != "", err
}
