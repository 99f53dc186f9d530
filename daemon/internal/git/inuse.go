package git

import (
	"context"
	"path"
	"slices"
	"strings"
)

// InUse returns the paths that the job's tree had before the job or would have now, and the job's own folder.
// A submodule or a nested repository is true, and the folders above any of these are false.
func (r *Repo) InUse(ctx context.Context) (map[string]bool, error) {
	s, err := r.newStage(r.index)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	untracked, err := s.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	used := map[string]bool{".": false}
	add := func(name string, isRepository bool) {
		used[name] = used[name] || isRepository
		for dir := path.Dir(name); ; dir = path.Dir(dir) {
			if _, known := used[dir]; known {
				return
			}
			used[dir] = false
		}
	}
	add(r.Prefix, false)
	for _, e := range slices.Concat(r.before, r.tracked(ctx)) {
		add(e.path, e.entry().IsSubmodule())
	}
	for _, name := range untracked {
		add(strings.CutSuffix(name, "/"))
	}
	return used, nil
}
