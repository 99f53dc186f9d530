package repopolicy

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// settled is how long a folder must have been left alone for its change time to show the next change.
// File times lag the clock by a tick, and some file systems keep whole seconds.
const settled = 2 * time.Second

// A folderStamp changes whenever a name is added to its folder, removed or replaced: no program can set a change time.
type folderStamp struct {
	device, inode uint64
	changed       int64
}

// A folderCache saves later searches of the disk from reading folders that haven't changed. Its zero value is empty.
type folderCache struct {
	sync.Mutex
	folders map[string]cachedFolder
	// reliable says, by device, whether the file system keeps its folders' change times.
	reliable map[uint64]bool
}

type cachedFolder struct {
	stamp    folderStamp
	children []child
}

// list returns what read gave for dir, or else calls it.
func (c *folderCache) list(dir string, read func() ([]child, error)) ([]child, error) {
	// The stamp is taken first, so that a change during the reading makes it stale.
	now := time.Now()
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil {
		return read()
	}
	stamp := folderStamp{uint64(stat.Dev), stat.Ino, stat.Ctim.Nano()} //nolint:unconvert // Dev is narrower on macOS
	c.Lock()
	cached, known := c.folders[dir]
	c.Unlock()
	if known && cached.stamp == stamp {
		return cached.children, nil
	}
	children, err := read()
	if err == nil && stamp.changed < now.Add(-settled).UnixNano() {
		c.keep(dir, cachedFolder{stamp, children})
	}
	return children, err
}

func (c *folderCache) keep(dir string, folder cachedFolder) {
	c.Lock()
	defer c.Unlock()
	if c.folders == nil {
		c.folders, c.reliable = map[string]cachedFolder{}, map[uint64]bool{}
	}
	if _, asked := c.reliable[folder.stamp.device]; !asked {
		c.reliable[folder.stamp.device] = keepsChangeTimes(dir)
	}
	if c.reliable[folder.stamp.device] {
		c.folders[dir] = folder
	}
}
