package pattern

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// maxRoutes bounds how often links may lead to one folder: a few folders that
// all link to each other have more routes through them than can be walked.
const maxRoutes = 1000

// Found is what a walk met.
type Found struct {
	// Paths are the matches that aren't folders, sorted. Devices, FIFOs and
	// broken links are among them, for the caller to judge.
	Paths []string
	// Unmatched are the patterns that gave no path.
	Unmatched []string
}

// Walk lists what matches now. It follows symbolic links, but not round a loop.
// A folder that could hold a match and can't be read is an error.
func (s *Set) Walk(ctx context.Context) (Found, error) {
	var found Found
	matched := map[string]bool{}
	for _, r := range s.include {
		w := walker{set: s, rule: r, routes: map[folderID]int{}, open: map[folderID]bool{}}
		if _, err := os.Lstat(r.root); absent(err) {
			continue
		}
		if err := w.visit(ctx, r.root, nil, true); err != nil {
			return Found{}, err
		}
		found.Paths = append(found.Paths, w.paths...)
		matched[r.source] = matched[r.source] || len(w.paths) > 0
	}
	for _, r := range s.include {
		if !matched[r.source] && !slices.Contains(found.Unmatched, r.source) {
			found.Unmatched = append(found.Unmatched, r.source)
		}
	}
	slices.Sort(found.Paths)
	found.Paths = slices.Compact(found.Paths)
	return found, nil
}

type folderID struct{ device, inode uint64 }

type walker struct {
	set    *Set
	rule   rule
	paths  []string
	routes map[folderID]int
	open   map[folderID]bool // the folders above this one that a ** has entered
}

// visit looks at path, which names leads to from the rule's root.
func (w *walker) visit(ctx context.Context, path string, names []string, mayBeFolder bool) error {
	isMatch := match(w.rule.globs, names) && !w.set.Excludes(path)
	if mayBeFolder {
		enter, unbounded := w.rule.leadsOn(names)
		enter = enter && !w.set.excludesTree(path)
		if !enter && !isMatch {
			return nil
		}
		info, err := os.Stat(path)
		switch {
		case err != nil && !absent(err):
			return unreadable(err)
		case err == nil && info.IsDir() && enter:
			return w.enter(ctx, path, names, info, unbounded)
		case err == nil && info.IsDir():
			return nil
		}
	}
	if isMatch {
		w.paths = append(w.paths, path)
	}
	return nil
}

func (w *walker) enter(ctx context.Context, dir string, names []string, info fs.FileInfo, unbounded bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := folderID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
	if w.open[id] {
		return nil
	}
	w.routes[id]++
	if w.routes[id] > maxRoutes {
		return fmt.Errorf("symbolic links lead to %s by more than %d routes; exclude them with a ! pattern", dir, maxRoutes)
	}
	w.open[id] = unbounded
	defer delete(w.open, id)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(err)
	}
	for _, e := range entries {
		mayBeFolder := e.IsDir() || e.Type() == fs.ModeSymlink
		if err := w.visit(ctx, filepath.Join(dir, e.Name()), append(names, e.Name()), mayBeFolder); err != nil {
			return err
		}
	}
	return nil
}

// leadsOn reports whether a match can lie below names, and whether at any depth.
func (r rule) leadsOn(names []string) (ok, unbounded bool) {
	globs := r.globs
	if i := slices.Index(globs, anyDepth); i >= 0 && i <= len(names) {
		return match(globs[:i], names[:i]), true
	}
	return len(names) < len(globs) && match(globs[:len(names)], names), false
}

// absent reports a path that leads nowhere.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func unreadable(err error) error {
	return fmt.Errorf("can't look for matching files: %w; make it readable, or exclude it with a ! pattern", err)
}
