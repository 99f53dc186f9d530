package fspath

import (
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// settled is how long a folder must have been left alone for its change time to show the next change.
	// File times lag the clock by a tick, and some file systems keep whole seconds.
	settled = 2 * time.Second
	// maxCachedNames bounds the memory of a cache.
	maxCachedNames = 500_000
)

// A folderStamp changes whenever a name is added to its folder, removed or replaced: no program can set a change time.
type folderStamp struct {
	device, inode uint64
	changed       int64
}

// A FolderCache saves later searches of the disk from reading folders that haven't changed. Its zero value is empty.
type FolderCache[Child any] struct {
	mu      sync.Mutex
	folders map[string]cachedFolder[Child]
	names   int
	// reliable says, by device, whether the file system keeps its folders' change times.
	reliable map[uint64]bool
}

type cachedFolder[Child any] struct {
	stamp    folderStamp
	children []Child
}

// List returns what read gave for dir, or else calls it. The caller must not change the list.
func (c *FolderCache[Child]) List(dir string, read func() ([]Child, error)) ([]Child, error) {
	// The stamp is taken first, so that a change during the reading makes it stale.
	now := time.Now()
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return read()
	}
	stamp := folderStamp{uint64(stat.Dev), stat.Ino, stat.Ctim.Nano()} //nolint:unconvert // Dev is narrower on macOS
	c.mu.Lock()
	cached, known := c.folders[dir]
	c.mu.Unlock()
	if known && cached.stamp == stamp {
		return cached.children, nil
	}
	children, err := read()
	if err == nil && stamp.changed < now.Add(-settled).UnixNano() {
		c.keep(dir, cachedFolder[Child]{stamp, children})
	}
	return children, err
}

func (c *FolderCache[Child]) keep(dir string, folder cachedFolder[Child]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.folders == nil {
		c.folders, c.reliable = map[string]cachedFolder[Child]{}, map[uint64]bool{}
	}
	if _, asked := c.reliable[folder.stamp.device]; !asked {
		c.reliable[folder.stamp.device] = keepsChangeTimes(dir)
	}
	names := c.names + len(folder.children) - len(c.folders[dir].children)
	if c.reliable[folder.stamp.device] && names <= maxCachedNames {
		c.folders[dir], c.names = folder, names
	}
}

var listings FolderCache[fs.DirEntry]

// ReadDir lists a folder in no order, with what could be read beside an error. A job searches its work tree
// for untracked, ignored, secret and policy files, before and after each step, and those searches share one reading.
// The caller must not change the list.
func ReadDir(dir string) ([]fs.DirEntry, error) {
	return listings.List(dir, func() ([]fs.DirEntry, error) {
		file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return file.ReadDir(-1)
	})
}
