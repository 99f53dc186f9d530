package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Remedy returns the next step after a fault of the disk, or "" for any other error.
func Remedy(err error) string {
	path := ""
	if link, ok := errors.AsType[*os.LinkError](err); ok {
		path = link.New
	} else if file, ok := errors.AsType[*fs.PathError](err); ok {
		path = file.Path
	}
	h, unlocated := Locate()
	ours := unlocated == nil && path != "" && (within(path, h.Dir) || within(h.Dir, path))
	switch full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); {
	case full && ours:
		return "Free some space on the disk of KOLO_HOME (" + h.Dir + "); the *.out files under its jobs/ are safe to delete"
	case full && path == os.Stdout.Name():
		return "The output is incomplete; free some space where it goes"
	case full:
		return "Free some space on that disk"
	case ours && errors.Is(err, syscall.EROFS):
		return "Mount KOLO_HOME (" + h.Dir + ") read-write; a disk that turned read-only by itself needs checking"
	case ours && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)):
		return "KOLO_HOME (" + h.Dir + ") must be a folder that this user can read and write throughout; check its owner and modes"
	}
	return ""
}

func within(path, dir string) bool {
	return strings.HasPrefix(path+string(filepath.Separator), dir+string(filepath.Separator))
}
