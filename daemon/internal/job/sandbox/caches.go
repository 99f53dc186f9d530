package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/daemon/durable"
)

const (
	// agentCaches is how many of a repository's jobs can keep their agent's caches at once.
	agentCaches  = 4
	maxCacheAge  = 30 * 24 * time.Hour
	maxCacheSize = 10 << 30
)

// placeCaches says, for each cache of a plan, where its writes go and what shows through it.
func (s *Sandbox) placeCaches(step Step, p *plan) {
	upper, reviewed := filepath.Join(p.Layer, "caches"), ""
	switch {
	case p.Path == "": // a trial
		p.Rules = slices.DeleteFunc(p.Rules, func(r rule) bool { return r.Kind == cached && !exists(r.Path) })
	case len(s.caches) == 0:
	case step.Role == Actor:
		upper = s.store.forAgent(upper)
	case step.Role == Guard:
		upper, reviewed = s.store.forGuard(upper, step.Reviewed)
	}
	p.Below = map[string][]string{}
	for i, r := range p.Rules {
		if r.Kind != cached {
			continue
		}
		p.Rules[i].Source = filepath.Join(storeOf(upper, r.Path), "upper")
		if kept := filepath.Join(storeOf(reviewed, r.Path), "upper"); reviewed != "" && exists(kept) {
			p.Below[r.Path] = []string{kept}
		}
		if canOverlay(r.Path) {
			p.Below[r.Path] = append(p.Below[r.Path], r.Path)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// canOverlay reports whether a step could write through an overlay on a folder, going by the entries nearest its top.
// The kernel can't copy up what belongs to another user or group, since an ordinary user's namespace has only one of each.
func canOverlay(dir string) bool {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return false
	}
	left := 64
	for queue := []string{dir}; len(queue) > 0 && left > 0 && os.Getuid() != 0; queue = queue[1:] {
		folder, err := os.Open(queue[0])
		if err != nil {
			return false
		}
		entries, _ := folder.Readdir(left) // none is no fault
		_ = folder.Close()
		left -= len(entries)
		for _, entry := range entries {
			if stat := entry.Sys().(*syscall.Stat_t); int(stat.Uid) != os.Getuid() || int(stat.Gid) != os.Getgid() {
				return false
			} else if entry.IsDir() {
				queue = append(queue, filepath.Join(queue[0], entry.Name()))
			}
		}
	}
	return true
}

// A cacheStore holds the sets of caches that last between a repository's jobs. An overlay's upper folder
// takes one writer, so each set has a lock beside it. A job that finds none free goes without.
type cacheStore struct {
	dir    string
	usable bool

	mu           sync.Mutex
	agent, guard *flock.Flock
}

// take locks a set of caches, if it can at once.
func (c *cacheStore) take(name string, write bool) *flock.Flock {
	if !c.usable || os.MkdirAll(c.dir, 0o700) != nil {
		return nil
	}
	lock := flock.New(filepath.Join(c.dir, name+".lock"))
	try := lock.TryRLock
	if write {
		try = lock.TryLock
	}
	if ok, _ := try(); !ok {
		return nil
	}
	_ = durable.Stamp(lock.Path()).Set(time.Now()) // at worst it is pruned early
	return lock
}

func setOf(lock *flock.Flock) string { return strings.TrimSuffix(lock.Path(), ".lock") }

// forAgent returns the folder for the agent's writes, which is its own until the job ends.
func (c *cacheStore) forAgent(throwAway string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; c.agent == nil && i < agentCaches; i++ {
		c.agent = c.take(fmt.Sprint("agent-", i), true)
	}
	if c.agent == nil {
		return throwAway
	}
	return setOf(c.agent)
}

// forGuard returns the folder for a guard's writes, and the set, if any, that it only reads. The guard before it has ended.
func (c *cacheStore) forGuard(throwAway string, reviewed bool) (upper, below string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = release(c.guard) // what is left is pruned with the set
	c.guard = nil
	if reviewed {
		c.guard = c.take("reviewed", true)
	}
	if c.guard != nil {
		return setOf(c.guard), ""
	}
	if exists(filepath.Join(c.dir, "reviewed")) {
		c.guard = c.take("reviewed", false)
	}
	if c.guard != nil {
		return throwAway, setOf(c.guard)
	}
	return throwAway, ""
}

// release unlocks a set, less the work folders of its overlays.
func release(lock *flock.Flock) (err error) {
	if lock == nil {
		return nil
	}
	if lock.Locked() {
		work, _ := fs.Glob(os.DirFS(setOf(lock)), "*/work*")
		for _, name := range work {
			err = errors.Join(err, durable.RemoveAll(filepath.Join(setOf(lock), name)))
		}
	}
	return errors.Join(err, lock.Unlock())
}

func (c *cacheStore) close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := errors.Join(release(c.agent), release(c.guard))
	c.agent, c.guard = nil, nil
	repositories := filepath.Dir(filepath.Dir(c.dir))
	if stamp := durable.Stamp(filepath.Join(repositories, "caches.pruned")); c.usable && stamp.Due(time.Now(), 24*time.Hour) {
		_ = stamp.Set(time.Now()) // at worst the next job prunes again
		err = errors.Join(err, pruneCaches(repositories, time.Now(), maxCacheSize))
	}
	return err
}

// pruneCaches removes, of all repositories, the sets that are old or too large. It leaves those in use.
func pruneCaches(repositories string, now time.Time, maxSize int64) (err error) {
	names, _ := fs.Glob(os.DirFS(repositories), "*/caches/*.lock")
	for _, name := range names {
		lock := flock.New(filepath.Join(repositories, name))
		if ok, _ := lock.TryLock(); !ok {
			continue
		}
		set := setOf(lock)
		if durable.Stamp(lock.Path()).Due(now, maxCacheAge) || isLarger(set, maxSize) {
			// Half a cache is worse than none, and this may be cut short.
			err = errors.Join(err, durable.RemoveAll(set+".old"), durable.UnlessAbsent(os.Rename(set, set+".old")))
		}
		err = errors.Join(err, durable.RemoveAll(set+".old"), lock.Unlock())
	}
	return err
}

func isLarger(dir string, size int64) bool {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // the rest still counts
		}
		if info, err := entry.Info(); err == nil {
			size -= info.Size()
		}
		if size < 0 {
			return fs.SkipAll
		}
		return nil
	})
	return size < 0
}
