package fspath

import (
	"time"

	"golang.org/x/sys/unix"
)

// BirthTime returns when a file was made, or the zero time if its file system doesn't say.
func BirthTime(path string) time.Time {
	var info unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &info) != nil || info.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(info.Btime.Sec, int64(info.Btime.Nsec))
}
