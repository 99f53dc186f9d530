package fspath

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// A Readlink describes one name of a file system, without following it. It returns
// a link's target, "" for anything else, and [fs.ErrNotExist] if nothing is there.
type Readlink func(path string) (target string, err error)

// OnDisk is the [Readlink] of the real file system.
func OnDisk(path string) (target string, err error) {
	target, err = os.Readlink(path)
	switch {
	case errors.Is(err, syscall.EINVAL):
		return "", nil
	case errors.Is(err, syscall.ENOTDIR):
		return "", &fs.PathError{Op: "readlink", Path: path, Err: syscall.ENOENT}
	}
	return target, err
}

// A Link is a symbolic link on the way of a path.
type Link struct {
	// Path has no link in its folders.
	Path string
	// Rest is what was left to follow after it.
	Rest string
}

// A Route is the way that a path takes.
type Route struct {
	// End is the path without links. From the first name that can't be read, names are taken as they are written.
	End   string
	Links []Link
}

// Follow follows an absolute path as the kernel does. The error is that of the
// first name that is missing or can't be read, and the Route is complete even then.
func Follow(path string, readlink Readlink) (Route, error) {
	route := Route{End: "/"}
	var stopped error
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(route.End, name)
		if name == "" || name == "." || name == ".." {
			route.End = next
			continue
		}
		target, err := readlink(next)
		if target != "" && len(route.Links) == maxLinks {
			err = &fs.PathError{Op: "readlink", Path: next, Err: syscall.ELOOP}
		}
		if stopped == nil {
			stopped = err
		}
		if err != nil || target == "" {
			route.End = next
			continue
		}
		route.Links = append(route.Links, Link{Path: next, Rest: rest})
		if filepath.IsAbs(target) {
			route.End = "/"
		}
		rest = target + "/" + rest
	}
	return route, stopped
}

// Real returns path without links, as far as it exists on disk.
func Real(path string) string {
	route, _ := Follow(path, OnDisk)
	return route.End
}
