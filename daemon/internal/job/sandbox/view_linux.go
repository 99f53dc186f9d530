package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// detach returns the mount of a view's files. Its layer is never in memory, since it is filled before the step.
func (v *View) detach() (int, error) {
	if v.Layer == "" {
		return clone(v.Files, unix.MOUNT_ATTR_NODEV)
	}
	info, err := os.Lstat(v.Files)
	if err != nil {
		return 0, err
	}
	return overlayAt(info, v.Layer, v.Files)
}

// mountView comes after all rules, so that none shows a part of the work tree again. files is from [View.detach].
func mountView(p plan, files int) error {
	v := p.View
	var steps []mountStep
	for at, dir := range v.Stores {
		mount, err := clone(dir, readOnlyNoDevices)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return fmt.Errorf("preparing %q: %w", dir, err)
		}
		steps = append(steps, placing(at, mount))
	}
	hide := slices.Sorted(slices.Values(v.Hidden))
	for _, dir := range hide {
		mount, err := memory("0755")
		if err != nil {
			return err
		}
		steps = append(steps, covering(dir, mount))
	}
	steps = append(steps, placing(p.Tree, files))
	for _, r := range p.Rules {
		// A view with no layer has a git folder of its own.
		inFiles := fspath.Inside(r.Path, p.Tree) && (v.Layer != "" || !fspath.Inside(r.Path, filepath.Join(p.Tree, ".git")))
		if !v.InPlace || !inFiles || !slices.Contains([]kind{masked, scrubbed, hidden}, r.Kind) {
			continue
		}
		mount, err := clone(r.Path, 0)
		if err == nil {
			steps = append(steps, covering(r.Path, mount))
		} else if !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("preparing %q: %w", r.Path, err)
		}
	}
	if err := mountEach(steps); err != nil {
		return err
	}
	for _, dir := range hide {
		seal(dir)
	}
	return makeTemporaryFolders(p)
}

// makeTemporaryFolders gives the view those that lay in the work tree, since programs expect to find them.
func makeTemporaryFolders(p plan) error {
	root, err := os.OpenRoot(p.Tree)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, name := range []string{"TMPDIR", "GOTMPDIR", "HOME"} {
		if rel, inside := fspath.Rel(filepath.Clean(os.Getenv(name)), p.Tree); inside {
			_ = root.MkdirAll(rel, 0o700) // the tree may have a file there
		}
	}
	return nil
}
