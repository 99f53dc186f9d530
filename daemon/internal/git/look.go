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

// look finds what is at each of some sorted paths below top.
func look(top string, files []surveyed) ([]sighting, error) {
	seen := make([]sighting, len(files), cap(files))
	l := looker{
		path:     func(i int) string { return files[i].path },
		found:    func(i int, stat *unix.Stat_t) { seen[i] = sightingOf(stat) },
		inTheWay: func(i int) { seen[i].kind = isInTheWay },
	}
	return seen, l.lookBelow(top, len(files))
}

func sightingOf(stat *unix.Stat_t) sighting {
	seen := sighting{stampFrom(stat), isInTheWay}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG, unix.S_IFLNK:
		seen.kind = isFile
	case unix.S_IFDIR:
		seen.kind = isFolder
	}
	return seen
}

// A looker stats some sorted paths, which it knows by their places. It follows no link, and says nothing
// of a path that is absent. Its functions are called from several goroutines.
type looker struct {
	path  func(i int) string
	found func(i int, stat *unix.Stat_t)
	// inTheWay is called for a path that has anything but a folder above it.
	inTheWay func(i int)
}

func (l looker) lookBelow(top string, count int) error {
	const batch = 1000
	var lookers errgroup.Group
	lookers.SetLimit(runtime.GOMAXPROCS(0))
	for start := 0; start < count; start += batch {
		lookers.Go(func() error { return l.lookIn(unix.AT_FDCWD, top, 0, start, min(start+batch, count)) })
	}
	err := lookers.Wait()
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = filepath.Join(top, failed.Path)
	}
	return err
}

// lookIn takes the paths from start to before end, whose first skip bytes lead to the folder of that name in parent.
func (l looker) lookIn(parent int, name string, skip, start, end int) error {
	dir, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.EINTR):
		return l.lookIn(parent, name, skip, start, end)
	case errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
		for i := start; i < end; i++ {
			l.inTheWay(i)
		}
		return nil
	case err != nil:
		return &fs.PathError{Op: "open", Path: l.path(start)[:skip], Err: err}
	}
	defer func() { _ = unix.Close(dir) }()
	var stat unix.Stat_t
	for start < end {
		path, next := l.path(start), start+1
		name, _, below := strings.Cut(path[skip:], "/")
		switch {
		case !isName(name):
			l.inTheWay(start)
		case below:
			prefix := path[:skip+len(name)+1]
			for next < end && strings.HasPrefix(l.path(next), prefix) {
				next++
			}
			if err := l.lookIn(dir, name, len(prefix), start, next); err != nil {
				return err
			}
		default:
			switch err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW); {
			case err == nil:
				l.found(start, &stat)
			case errors.Is(err, unix.EINTR):
				continue
			case !errors.Is(err, unix.ENOENT):
				return &fs.PathError{Op: "lstat", Path: path, Err: err}
			}
		}
		start = next
	}
	return nil
}
