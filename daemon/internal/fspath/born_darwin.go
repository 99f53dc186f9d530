package fspath

import (
	"time"

	"golang.org/x/sys/unix"
)

// BirthTime returns when a file was made, or the zero time if it is gone.
func BirthTime(path string) time.Time {
	var info unix.Stat_t
	if unix.Lstat(path, &info) != nil {
		return time.Time{}
	}
	return time.Unix(info.Btim.Unix())
}
