package git

import (
	"time"

	"golang.org/x/sys/unix"
)

// A stamp changes whenever its file does: no program can set a change time.
// The zero stamp is a file that isn't there.
type stamp struct {
	Inode   uint64
	Changed int64
}

func stampAt(dirFD int, path string) stamp {
	var stat unix.Stat_t
	if unix.Fstatat(dirFD, path, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return stamp{}
	}
	return stampFrom(&stat)
}

func stampFrom(stat *unix.Stat_t) stamp { return stamp{stat.Ino, stat.Ctim.Nano()} }

func stampOf(path string) stamp { return stampAt(unix.AT_FDCWD, path) }

// since reports whether the file may have changed at or after t. File times lag
// the clock by a tick, and some file systems keep whole seconds only.
func (s stamp) since(t time.Time) bool {
	slack := 20 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		slack = 2 * time.Second
	}
	return s.Changed >= t.Add(-slack).UnixNano()
}

// settled returns s, or the zero stamp if the file could change after t and keep it.
func (s stamp) settled(t time.Time) stamp {
	if s.since(t) {
		return stamp{}
	}
	return s
}
