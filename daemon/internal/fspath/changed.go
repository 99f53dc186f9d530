package fspath

import (
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ChangeTime returns when a file last changed, by the time that no program can set. For one that is gone, the nearest
// folder's says only that it was no later.
func ChangeTime(top, path string) (changed time.Time, exact bool) {
	for at := path; Inside(at, top); at = filepath.Dir(at) {
		var info unix.Stat_t
		if unix.Lstat(at, &info) == nil {
			isFolder := info.Mode&unix.S_IFMT == unix.S_IFDIR
			if isFolder && at == path { // a submodule, whose commit is kept elsewhere
				break
			}
			return time.Unix(info.Ctim.Unix()), at == path
		}
		if at == top {
			break
		}
	}
	return time.Time{}, false
}
