package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// objectVariables say where a stage keeps the objects that it makes: with the user's, unless it must change nothing.
func (r *Repo) objectVariables() []string {
	objects := filepath.Join(r.commonDir, "objects")
	if !r.readOnly {
		return []string{"GIT_OBJECT_DIRECTORY=" + objects}
	}
	own := filepath.Join(r.scratch, "objects")
	_ = os.MkdirAll(own, 0o700) // git says so if it is missing
	return []string{"GIT_OBJECT_DIRECTORY=" + own, "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strconv.Quote(objects)}
}

// Partial reports whether the clone fetches objects only when it needs them.
func (r *Repo) Partial() bool { return r.settings.partial }

// IgnoredDependencies lists the work tree's folders of installed packages that a checkout lacks.
func (r *Repo) IgnoredDependencies(ctx context.Context) ([]string, error) {
	ignored, err := r.Ignored(ctx)
	return slices.DeleteFunc(ignored, func(path string) bool { return !slices.Contains(dependencyFolders, filepath.Base(path)) }), err
}
