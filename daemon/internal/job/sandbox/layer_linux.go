package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A layer takes the writes that must seem to work and must not last.
type layer struct {
	dir    string
	mounts string // /proc/self/mountinfo
}

// cover returns the steps that lay the layer over a folder.
func (l *layer) cover(path string) ([]mountStep, error) {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return nil, nil //nolint:nilerr // it stays read-only
	}
	if l.holdsMounts(path) {
		return l.coverEach(path, info)
	}
	mount, err := overlay(path, info, storeOf(l.dir, path))
	if err != nil { // some file systems, such as NFS and a container's own overlay, can't hold a layer
		mount, err = inMemory(func(dir string) (int, error) { return overlay(path, info, dir) })
	}
	return []mountStep{placing(path, mount)}, err
}

func (l *layer) holdsMounts(path string) bool {
	if l.mounts == "" {
		text, _ := os.ReadFile("/proc/self/mountinfo") // the overlay fails if this matters
		l.mounts = string(text)
	}
	dir := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(path)
	for line := range strings.Lines(l.mounts) {
		if fields := strings.Fields(line); len(fields) > 4 && fields[4] != dir && fspath.Inside(fields[4], dir) {
			return true
		}
	}
	return false
}

// coverEach rebuilds in memory a folder with mounts below it, over which the
// kernel allows no overlay. Its own files are then read-only.
func (l *layer) coverEach(path string, info fs.FileInfo) ([]mountStep, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	mount, err := memory(fmt.Sprintf("%o", info.Sys().(*syscall.Stat_t).Mode&0o7777))
	if err != nil {
		return nil, err
	}
	steps := []mountStep{placing(path, mount)}
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		if target, err := os.Readlink(inner); err == nil {
			steps = append(steps, mountStep{inner, func() error { return os.Symlink(target, inner) }})
		} else if more, err := l.cover(inner); err == nil && more != nil {
			steps = append(steps, more...)
		} else if mount, err := clone(inner, readOnlyNoDevices); err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			steps = append(steps, mountStep{inner, func() error { return unlessGone(placing(inner, mount).do()) }})
		}
	}
	return steps, nil
}

// overlay returns a detached view of lower whose writes go below store.
func overlay(lower string, info fs.FileInfo, store string) (int, error) {
	return overlayAt(lower, info, filepath.Join(store, "upper"))
}

func overlayAt(lower string, info fs.FileInfo, upper string) (int, error) {
	if err := os.MkdirAll(upper, 0o700); err != nil {
		return 0, err
	}
	// A volatile mount skips every sync, and so can't use a work folder twice.
	work, err := os.MkdirTemp(filepath.Dir(upper), "work")
	if err := errors.Join(err, os.Chmod(upper, info.Mode())); err != nil {
		return 0, err
	}
	options := []string{"userxattr", "", "volatile", ""}
	for _, dir := range [][2]string{{"lowerdir", lower}, {"upperdir", upper}, {"workdir", work}} {
		fd, err := unix.Open(dir[1], unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		defer func() { _ = unix.Close(fd) }()
		options = append(options, dir[0], throughFD(fd))
	}
	return newMount("overlay", unix.MOUNT_ATTR_NODEV, options...)
}
