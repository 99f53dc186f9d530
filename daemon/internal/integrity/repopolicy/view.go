package repopolicy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
)

// A view is the file system, by absolute path, either as it is or as it would
// be with a commit checked out. One search runs over both, so that they agree on what is policy.
type view interface {
	list(dir string, visit func(child)) error
	// kind returns a path's type bits without following it, and false if it isn't there.
	kind(path string) (fs.FileMode, bool)
	target(link string) (string, error)
}

type child struct {
	name string
	kind fs.FileMode
}

type disk struct{}

func (disk) list(dir string, visit func(child)) error {
	entries, err := fspath.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission) && !ours(dir):
		return nil // another user's folder is closed to the agent too
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; make it readable, or exclude it with a ! pattern in integrity.repoPaths", err)
	case err != nil:
		return err
	}
	for _, entry := range entries {
		visit(child{entry.Name(), entry.Type()})
	}
	return nil
}

func ours(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) != nil || int(stat.Uid) == os.Getuid()
}

func (disk) kind(path string) (fs.FileMode, bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, false
	}
	return info.Mode().Type(), true
}

func (disk) target(link string) (string, error) { return os.Readlink(link) }

// A checkout is the disk with a commit in the place of the work tree.
type checkout struct {
	top     string
	files   git.Listing
	content func(link string, file git.File) (string, error)
}

func (w *Watch) newCheckout(ctx context.Context, files git.Listing) checkout {
	return checkout{w.top, files, func(link string, file git.File) (string, error) {
		// The work tree nearly always has the same link, which saves running git.
		if s, err := w.stateOf(link); err == nil && s.mode == git.ModeLink && s.id == file.ID {
			return os.Readlink(link)
		}
		return w.repo.Content(ctx, file)
	}}
}

func kindOf(file git.File) fs.FileMode {
	if file.Mode == git.ModeLink {
		return fs.ModeSymlink
	}
	return 0
}

func (c checkout) list(dir string, visit func(child)) error {
	rel, inside := fspath.Rel(dir, c.top)
	if !inside {
		return disk{}.list(dir, visit)
	}
	for name, kind := range c.files.Names(rel) {
		visit(child{name, kind})
	}
	return nil
}

func (c checkout) kind(path string) (fs.FileMode, bool) {
	rel, inside := fspath.Rel(path, c.top)
	if !inside {
		return disk{}.kind(path)
	}
	if rel == "." || c.files.IsFolder(rel) {
		return fs.ModeDir, true
	}
	file, ok := c.files.File(rel)
	return kindOf(file), ok
}

func (c checkout) target(link string) (string, error) {
	if rel, inside := fspath.Rel(link, c.top); inside {
		file, _ := c.files.File(rel)
		return c.content(link, file)
	}
	return disk{}.target(link)
}

// follow follows a link, whose folders are no links, in v. It returns where
// the link ends, or "" for nowhere, and each link on the way there.
func follow(v view, link string) (end string, links []fspath.Link, err error) {
	dir, missing := filepath.Dir(link), false
	route, stopped := fspath.Follow(link, func(path string) (target string, _ error) {
		if fspath.Inside(dir, path) {
			return "", nil
		}
		kind, there := v.kind(path)
		missing = missing || !there // the kernel reads nothing past a missing name
		switch {
		case missing || err != nil:
			return "", fs.ErrNotExist
		case kind == fs.ModeSymlink:
			target, err = v.target(path)
		}
		return target, err
	})
	if stopped != nil {
		return "", route.Links, err
	}
	return route.End, route.Links, nil
}
