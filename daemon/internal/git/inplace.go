package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// layOverWorkTree makes a layer that turns the work tree into another tree, and leaves its ignored files.
func (r *Repo) layOverWorkTree(ctx context.Context, c *Checkout, _ *Result, o CheckoutOptions) error {
	c.View = View{Files: r.Top, Layer: filepath.Join(c.folder, "layer")}
	// A guard has run here since the job's tree was taken, and what it changed must be undone too.
	now, err := r.Snapshot(ctx)
	if err != nil {
		return err
	}
	changes, err := r.checkedChanges(ctx, now.Tree, o.Tree)
	if err != nil {
		return err
	}
	s, err := r.newStage(indexFiles{})
	if err != nil {
		return err
	}
	defer s.remove()
	g := s.with("GIT_LITERAL_PATHSPECS=1")
	g.launch = o.Mount(c.View, s.folder)
	if _, err := g.text(ctx, "read-tree", now.Tree); err != nil || len(changes) == 0 {
		return err
	}
	files := map[string]Entry{}
	for _, change := range changes {
		if change.New.isFile() {
			files[change.Path] = change.New
		}
	}
	digests, err := readPointers(ctx, s.program, files)
	if err != nil {
		return err
	}
	r.awaitNextSecond(changes)
	paths := strings.NewReader(strings.Join(Paths(changes), "\x00") + "\x00")
	if err := g.stream(ctx, paths, nil, "restore", "--source="+o.Tree, "--pathspec-from-file=-", "--pathspec-file-nul"); err != nil {
		return err
	}
	return checkPointed(c.View.Layer, digests)
}

// checkedChanges compares two trees, and checks the blobs that the second brings.
func (r *Repo) checkedChanges(ctx context.Context, fromID, toID string) ([]Change, error) {
	objects, err := r.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	from, fromErr := objects.Tree(fromID)
	to, toErr := objects.Tree(toID)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	changes, err := from.Diff(to)
	for _, c := range changes {
		if c.Old.IsSubmodule() || c.New.IsSubmodule() {
			return nil, fmt.Errorf("the submodule %q differs", c.Path)
		}
		if c.New.ID == "" {
			continue
		}
		if _, err := objects.Read(c.New.ID); err != nil {
			return nil, err
		}
	}
	return changes, err
}

// awaitNextSecond sees that a file put back is newer by the second than the one it replaces.
// Python takes a compiled file for current if the source's size and second match.
func (r *Repo) awaitNextSecond(changes []Change) {
	const tick = 20 * time.Millisecond // by which file times lag the clock
	for _, c := range changes {
		if info, err := os.Lstat(filepath.Join(r.Top, c.Path)); err == nil && info.ModTime().Before(time.Now()) {
			time.Sleep(time.Until(info.ModTime().Truncate(time.Second).Add(time.Second + tick)))
		}
	}
}

// copyIgnored adds the work tree's ignored files to a copy, with their own times. The tree's files stay as they are.
func (r *Repo) copyIgnored(ctx context.Context, dir string, sources []source) error {
	from, fromErr := os.OpenRoot(r.Top)
	if fromErr != nil {
		return fromErr
	}
	defer func() { _ = from.Close() }()
	to, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = to.Close() }()
	for _, s := range sources {
		ignored, err := r.ignoredBeside(ctx, dir, s.path)
		if err != nil {
			return err
		}
		for _, name := range ignored {
			if err := r.copyAll(ctx, from, to, filepath.Join(s.path, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// ignoredBeside lists the ignored files of the repository at path that the copy's index lacks.
func (r *Repo) ignoredBeside(ctx context.Context, dir, path string) ([]string, error) {
	index, err := readIndex(filepath.Join(dir, path, ".git"))
	if err != nil {
		return nil, err
	}
	s, err := r.newStage(index)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	g := s.with("GIT_WORK_TREE=" + filepath.Join(r.Top, path))
	g.dir = filepath.Join(r.Top, path)
	return g.ignored(ctx, everywhere)
}

func (r *Repo) copyAll(ctx context.Context, from, to *os.Root, name string) error {
	info, err := from.Lstat(name)
	if _, statErr := to.Lstat(name); err != nil || fspath.Inside(name, r.private) || statErr == nil && !info.IsDir() {
		return ctx.Err()
	}
	if err := errors.Join(ctx.Err(), to.MkdirAll(filepath.Dir(name), folderMode)); err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		target, err := from.Readlink(name)
		if err != nil {
			return err
		}
		return to.Symlink(target, name)
	case fs.ModeDir:
		entries, _ := os.ReadDir(filepath.Join(r.Top, name)) // what we can't read, the guard couldn't either
		for _, entry := range entries {
			if err := r.copyAll(ctx, from, to, filepath.Join(name, entry.Name())); err != nil {
				return err
			}
		}
		return to.MkdirAll(name, folderMode)
	case 0:
		return copyFile(from, to, name, info)
	}
	return nil
}

func copyFile(from, to *os.Root, name string, info fs.FileInfo) error {
	in, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close(), to.Chtimes(name, time.Time{}, info.ModTime()))
}
