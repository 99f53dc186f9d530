package integrity

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/daemon/internal/state"
)

// Extend signs more patterns and registers the files that only they match, and
// the files in accept, in one change. accept gives each file's expected hex
// SHA-256, or "" for one that isn't registered yet and is taken as it is. No
// other entry changes, so nothing is approved that the caller didn't name.
func Extend(ctx context.Context, h state.Home, patterns []string, accept map[string]string) (Change, error) {
	return edit(h, func(r *Registry, at string) error {
		before, err := r.Set(h)
		if err != nil {
			return err
		}
		r.Patterns = append(r.Patterns, patterns...)
		found, err := r.unlisted(ctx, h)
		if err != nil {
			return err
		}
		listed, files := r.listed(), slices.DeleteFunc(found, before.Match)
		for _, path := range slices.Sorted(maps.Keys(accept)) {
			if (!listed[path] || accept[path] != "") && !slices.Contains(files, path) {
				files = append(files, path)
			}
		}
		if err := r.register(ctx, files, at, Options{}); err != nil {
			return err
		}
		for _, e := range r.Entries {
			if want := accept[e.Path]; want != "" && e.SHA256 != want {
				return Problem{e.Path, KindChanged, "changed while it was being registered"}
			}
		}
		return nil
	})
}
