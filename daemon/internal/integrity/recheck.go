package integrity

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// settleTime exceeds the coarsest clock of a file system. A file that changed
// more recently could change again and keep its stamp.
const settleTime = 3 * time.Second

const cacheFormat = 2

// A stamp changes whenever a file does, since no user can set Changed. The zero
// stamp vouches for nothing.
type stamp struct {
	Device, Inode           uint64
	Size, Modified, Changed int64
}

func stampOf(s *unix.Stat_t) stamp {
	return stamp{uint64(s.Dev), s.Ino, s.Size, s.Mtim.Nano(), s.Ctim.Nano()} //nolint:unconvert // Dev's type varies by system
}

func stampAt(path string) stamp {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil {
		return stamp{}
	}
	return stampOf(&s)
}

func (s stamp) matches(path string) bool { return s != stamp{} && s == stampAt(path) }

// settled returns s if it can vouch for bytes that were read after start.
func (s stamp) settled(start time.Time) stamp {
	if s.Changed > start.Add(-settleTime).UnixNano() {
		return stamp{}
	}
	return s
}

// A cache is what earlier rechecks proved. It lies beside the keys, so whoever
// could forge it could sign a registry, and it may be deleted at any time.
type cache struct {
	// Registry was authentic when its file and its key had these stamps.
	Registry         *Registry
	Digest           string
	File, Key, Store stamp
	// Format tells this program's cache from that of one that knows no store.
	Format int
	// Stamps has, for each entry, the stamp of a file with the registered bytes.
	Stamps []stamp
	// AgentStamps has the same for the store's entries.
	AgentStamps []stamp

	changed bool
}

func readCache(h state.Home) *cache {
	c := &cache{}
	f, err := open(h.GateCache())
	if err != nil {
		return c
	}
	defer f.Close()
	if gob.NewDecoder(f).Decode(c) != nil || c.Format != cacheFormat || c.Registry == nil ||
		len(c.Stamps) != len(c.Registry.Entries) || len(c.AgentStamps) != len(c.Registry.AgentFiles) {
		return &cache{}
	}
	return c
}

// save may fail, which only costs the next recheck time.
func (c *cache) save(h state.Home) {
	var text bytes.Buffer
	if c.changed && gob.NewEncoder(&text).Encode(c) == nil {
		_ = durable.WriteFile(h.GateCache(), text.Bytes())
	}
}

// Recheck is [Check] for every tool call: it hashes only the files whose inode,
// size or times differ from when it last found them sound. It leaves Files empty. dirs are as [Options.Dirs].
func Recheck(ctx context.Context, h state.Home, dirs ...string) Result {
	return recheck(ctx, h, time.Now(), dirs...)
}

func recheck(ctx context.Context, h state.Home, start time.Time, dirs ...string) Result {
	c := readCache(h)
	defer c.save(h)
	result := resultOf(h, c.load(h, start))
	if result.State != record.IntegrityOK {
		return result
	}
	result.Registry = c.Registry
	var stale []Entry
	var places []int
	for i, same := range c.unchanged() {
		if !same {
			stale, places = append(stale, c.Registry.Entries[i]), append(places, i)
		}
	}
	for i, s := range hashAll(ctx, stale, Options{}) {
		if s.err != nil || s.hex() != stale[i].SHA256 {
			result.Add(diagnose(ctx, stale[i], s))
		} else {
			c.setStamp(&c.Stamps[places[i]], s.stamp.settled(start))
		}
	}
	result.dirs = c.Registry.workDirs(dirs)
	for i, f := range c.Registry.AgentFiles {
		if f.concerns(result.dirs) && !c.AgentStamps[i].matches(f.Path) {
			_, sound := result.checkAgentFile(ctx, h, f)
			c.setStamp(&c.AgentStamps[i], sound.settled(start))
		}
	}
	return result
}

func (c *cache) setStamp(old *stamp, now stamp) { *old, c.changed = now, c.changed || *old != now }

// load makes c.Registry the one in force.
func (c *cache) load(h state.Home, start time.Time) error {
	_, notStaged := os.Lstat(h.NextRegistry())
	if notStaged != nil && c.current(h) && checkNewest(h, c.Digest) == nil {
		c.Registry.digest = c.Digest
		return nil
	}
	file, key := stampAt(h.Registry()), stampAt(KeyFile(h))
	r, err := loadUpgraded(h)
	if err != nil {
		return err
	}
	if c.Registry == nil || r.digest != c.Digest {
		*c = cache{Format: cacheFormat, Digest: r.digest}
		c.Stamps, c.AgentStamps = make([]stamp, len(r.Entries)), make([]stamp, len(r.AgentFiles))
	}
	c.Registry = r
	c.setStamp(&c.File, file.settled(start))
	c.setStamp(&c.Key, key.settled(start))
	c.setStamp(&c.Store, stampAt(h.AgentFiles(r.Store)).settled(start)) // one that changed since it was read isn't settled
	return nil
}

// current reports whether loading the registry again would give c.Registry.
func (c *cache) current(h state.Home) bool {
	r := c.Registry
	return r != nil && c.File.matches(h.Registry()) && c.Key.matches(KeyFile(h)) &&
		(r.Store == "" || c.Store.matches(h.AgentFiles(r.Store))) && !slices.ContainsFunc(r.AgentFiles, AgentFile.restored)
}

// unchanged reports, for each entry, whether its file still has its stamp.
func (c *cache) unchanged() []bool {
	same := make([]bool, len(c.Stamps))
	share := max(256, len(same)/runtime.GOMAXPROCS(0)+1)
	var workers sync.WaitGroup
	for from := 0; from < len(same); from += share {
		workers.Go(func() {
			for i := from; i < min(from+share, len(same)); i++ {
				same[i] = c.Stamps[i].matches(c.Registry.Entries[i].Path)
			}
		})
	}
	workers.Wait()
	return same
}
