package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// cover returns a view of a folder whose writes go to the step's layer, or else a read-only one.
func cover(path, layer string) (int, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, err
	}
	mount, err := overlayAt(info, filepath.Join(storeOf(layer, path), "upper"), path)
	if err != nil { // some file systems, such as NFS and a container's own overlay, can't hold a layer
		mount, err = overlayInMemory(info, path)
	}
	if err != nil { // it is a file, or has mounts below it
		return clone(path, readOnlyNoDevices)
	}
	return mount, nil
}

// cache returns a view of the folders below whose writes go to upper, or else upper alone.
func cache(upper string, below []string) (int, error) {
	// An earlier job may have taken its own rights away.
	if err := errors.Join(os.MkdirAll(upper, 0o700), os.Chmod(upper, 0o700)); err != nil {
		return 0, err
	}
	if len(below) > 0 {
		info, err := os.Lstat(upper)
		if err != nil {
			return 0, err
		}
		mount, err := overlayAt(info, upper, below...)
		if written, _ := os.ReadDir(upper); err != nil && len(written) == 0 {
			mount, err = overlayInMemory(info, below...)
		}
		if err == nil {
			return mount, nil
		}
	}
	return clone(upper, unix.MOUNT_ATTR_NODEV)
}

func overlayInMemory(info fs.FileInfo, lower ...string) (int, error) {
	return inMemory(func(dir string) (int, error) { return overlayAt(info, dir+"/upper", lower...) })
}

// overlayAt returns a detached view of the lower folders, with the mode in info, whose writes go to upper.
func overlayAt(info fs.FileInfo, upper string, lower ...string) (int, error) {
	if err := os.MkdirAll(upper, 0o700); err != nil {
		return 0, err
	}
	// A volatile mount skips every sync, and so can't use a work folder twice.
	work, err := os.MkdirTemp(filepath.Dir(upper), "work")
	if err := errors.Join(err, os.Chmod(upper, info.Mode())); err != nil {
		return 0, err
	}
	var dirs []string
	for _, dir := range append([]string{upper, work}, lower...) {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, err
		}
		defer func() { _ = unix.Close(fd) }()
		dirs = append(dirs, throughFD(fd))
	}
	return newMount("overlay", unix.MOUNT_ATTR_NODEV, "userxattr", "", "volatile", "",
		"lowerdir", strings.Join(dirs[2:], ":"), "upperdir", dirs[0], "workdir", dirs[1])
}
