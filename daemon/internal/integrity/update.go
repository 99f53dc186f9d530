package integrity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/state"
)

// Update registers the named files as they are now, and no others. A folder
// stands for the files below it that the signed patterns don't exclude. An
// error that is a [Problem] means that the registry isn't authentic.
func Update(ctx context.Context, h state.Home, paths []string, o Options) (Change, error) {
	return edit(h, func(r *Registry, at string) error {
		files, err := r.named(ctx, h, paths)
		if err != nil {
			return err
		}
		return r.register(ctx, files, at, o)
	})
}

// register adds or updates the entries of files, as they are now.
func (r *Registry) register(ctx context.Context, files []string, at string, o Options) error {
	entries, err := newEntries(files, at)
	if err == nil {
		err = hashInto(ctx, entries, o)
	}
	if err != nil {
		return err
	}
	index := r.index()
	for _, e := range entries {
		if i, ok := index[e.Path]; !ok {
			r.Entries = append(r.Entries, e)
		} else if old := &r.Entries[i]; old.SHA256 != e.SHA256 {
			old.SHA256, old.Size, old.UpdatedAt = e.SHA256, e.Size, &at
		}
	}
	return nil
}

// Remove drops the named files, or all below a named folder, from the registry.
// They needn't exist. Its errors are as Update's.
func Remove(h state.Home, paths []string) (Change, error) {
	return edit(h, func(r *Registry, _ string) error {
		normalise, drop := r.normaliser(), map[string]bool{}
		for _, arg := range paths {
			path, err := normalise(arg)
			if err != nil {
				return err
			}
			found := false
			for _, e := range r.Protected() {
				if fspath.Inside(e.Path, path) {
					drop[e.Path], found = true, true
				}
			}
			if !found {
				return fmt.Errorf("%s isn't registered, so nothing was removed", path)
			}
		}
		r.Entries = slices.DeleteFunc(r.Entries, func(e Entry) bool { return drop[e.Path] })
		r.AgentFiles = slices.DeleteFunc(r.AgentFiles, func(f AgentFile) bool { return drop[f.Path] })
		return nil
	})
}

// edit changes the entries of an authentic registry; it never signs another's edit.
func edit(h state.Home, apply func(r *Registry, at string) error) (Change, error) {
	return change(h, ActionUpdate, func(string) (Change, error) { return editLocked(h, map[string]any{}, apply) })
}

// editLocked is edit for a caller that holds the lock. detail is for the audit event.
func editLocked(h state.Home, detail map[string]any, apply func(r *Registry, at string) error) (Change, error) {
	r, err := Load(h)
	if err != nil {
		return Change{}, err
	}
	key, err := readKey(h)
	if err != nil {
		return Change{}, err
	}
	before, at := &Registry{Entries: slices.Clone(r.Entries), AgentFiles: slices.Clone(r.AgentFiles)}, now()
	if err := apply(r, at); err != nil {
		return Change{}, err
	}
	if err := r.moveAgentFiles(h, at); err != nil {
		return Change{}, err
	}
	c := Change{Registry: r, Files: compareRegistries(h, before, r)}
	r.UpdatedAt, detail["previous_digest"] = &at, r.Digest()
	slices.SortFunc(r.Entries, byPath)
	err = commit(h, &c, key, ActionUpdate, detail)
	return c, err
}

// named returns the files that the arguments of an update stand for.
func (r *Registry) named(ctx context.Context, h state.Home, args []string) ([]string, error) {
	set, err := r.Set(h)
	if err != nil {
		return nil, err
	}
	own, normalise := new(pattern.Set).Without(OwnState(h)...), r.normaliser()
	var files []string
	for _, arg := range args {
		path, err := normalise(arg)
		if err != nil {
			return nil, err
		}
		if own.Excludes(path) {
			return nil, fmt.Errorf("%s is this host's own state, and can't be registered", path)
		}
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s doesn't exist; to drop it from the registry, use --remove", path)
		}
		if err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		found, err := set.Below(path).Walk(ctx)
		if err != nil {
			return nil, err
		}
		if len(found.Paths) == 0 {
			return nil, fmt.Errorf("the folder %s holds no file to register", path)
		}
		files = append(files, found.Paths...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// normaliser returns a function that makes an argument absolute and spells it as
// the registry does: the operator may have come to its folder by another link.
func (r *Registry) normaliser() func(arg string) (string, error) {
	known := map[string]bool{}      // entries, and the folders above them
	byTarget := map[string]string{} // those folders, by where they really are
	for _, e := range r.Protected() {
		known[e.Path] = true
		for dir := filepath.Dir(e.Path); !known[dir]; dir = filepath.Dir(dir) {
			known[dir] = true
			if target, err := fspath.Follow(dir, fspath.OnDisk); err == nil && byTarget[target.End] == "" {
				byTarget[target.End] = dir
			}
		}
	}
	return func(arg string) (string, error) {
		if arg == "" {
			return "", errors.New("a path is empty") // it would stand for the whole current folder
		}
		path, err := filepath.Abs(arg)
		if err != nil || known[path] {
			return path, err
		}
		if target, err := fspath.Follow(path, fspath.OnDisk); err == nil && byTarget[target.End] != "" {
			return byTarget[target.End], nil
		}
		dir := filepath.Dir(path)
		if target, err := fspath.Follow(dir, fspath.OnDisk); err == nil && !known[dir] && byTarget[target.End] != "" {
			return filepath.Join(byTarget[target.End], filepath.Base(path)), nil
		}
		return path, nil
	}
}
