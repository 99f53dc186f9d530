package state

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/fspath"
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
	ours := unlocated == nil && path != "" && (fspath.Inside(path, h.Dir) || fspath.Inside(h.Dir, path))
	// Git and the sandbox's own process report a full disk only in words.
	said := strings.ToLower(err.Error())
	full := errors.Is(err, syscall.EDQUOT) || strings.Contains(said, syscall.ENOSPC.Error()) || strings.Contains(said, "out of diskspace")
	switch {
	case full && (ours || unlocated == nil && strings.Contains(err.Error(), h.Dir)):
		return "Free some space on the disk of KOLO_HOME (" + h.Dir + "); the *.out files under its jobs/ are only jobs' output"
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
