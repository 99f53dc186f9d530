package git

import (
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A sighting is what the work tree has at a path.
type sighting struct {
	stamp
	kind sightingKind
}

type sightingKind uint8

const (
	isNothing sightingKind = iota
	isFile                 // or a link
	isFolder
	// isInTheWay is what no tree can hold, such as a FIFO, or anything but a folder above the path.
	isInTheWay
)

// look finds what is at each of some sorted paths below top. It follows no link.
func look(top string, files []surveyed) ([]sighting, error) {
	const batch = 1000
	seen := make([]sighting, len(files), cap(files))
	var lookers errgroup.Group
	lookers.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < len(files); start += batch {
		end := min(start+batch, len(files))
		lookers.Go(func() error { return lookIn(unix.AT_FDCWD, top, 0, files[start:end], seen[start:end]) })
	}
	err := lookers.Wait()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = filepath.Join(top, failed.Path)
	}
	return seen, err
}

// lookIn takes files whose first skip bytes lead to the folder of that name in parent.
func lookIn(parent int, name string, skip int, files []surveyed, seen []sighting) error {
	dir, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.EINTR):
		return lookIn(parent, name, skip, files, seen)
	case errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		for i := range seen {
			seen[i].kind = isInTheWay
		}
		return nil
	case err != nil:
		return &fs.PathError{Op: "open", Path: files[0].path[:skip], Err: err}
	}
	defer func() { _ = unix.Close(dir) }()
	for len(files) > 0 {
		name, _, below := strings.Cut(files[0].path[skip:], "/")
		n := 1
		switch {
		case !isName(name):
			seen[0].kind = isInTheWay
		case below:
			prefix := files[0].path[:skip+len(name)+1]
			for n < len(files) && strings.HasPrefix(files[n].path, prefix) {
				n++
			}
			if err := lookIn(dir, name, len(prefix), files[:n], seen[:n]); err != nil {
				return err
			}
		default:
			seen[0], err = sight(dir, name)
			if err != nil {
				return &fs.PathError{Op: "lstat", Path: files[0].path, Err: err}
			}
		}
		files, seen = files[n:], seen[n:]
	}
	return nil
}

func sight(dir int, name string) (sighting, error) {
	var stat unix.Stat_t
	switch err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
	case errors.Is(err, unix.EINTR):
		return sight(dir, name)
	case errors.Is(err, unix.ENOENT):
		return sighting{}, nil
	case err != nil:
		return sighting{}, err
	}
	seen := sighting{stamp{stat.Ino, stat.Ctim.Nano()}, isInTheWay}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFLNK:
		seen.kind = isFile
	case unix.S_IFDIR:
		seen.kind = isFolder
	}
	return seen, nil
}
