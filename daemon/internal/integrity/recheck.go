package integrity

import (
	"bytes"
	"context"
	"encoding/gob"
	"os"
	"runtime"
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

func (s stamp) holds(path string) bool { return s != stamp{} && s == stampAt(path) }

// settled returns s if it can vouch for bytes that were read after start.
func (s stamp) settled(start time.Time) stamp {
	if s.Changed > start.Add(-settleTime).UnixNano() {
		return stamp{}
	}
	return s
}

// A memory is what earlier rechecks proved. It lies beside the keys, so whoever
// could forge it could sign a registry, and it may be deleted at any time.
type memory struct {
	// Registry was authentic when its file and its key had these stamps.
	Registry  *Registry
	Digest    string
	File, Key stamp
	// Stamps has, for each entry, the stamp of a file with the registered bytes.
	Stamps []stamp

	changed bool
}

func recall(h state.Home) *memory {
	m := &memory{}
	f, err := open(h.GateCache())
	if err != nil {
		return m
	}
	defer f.Close()
	if gob.NewDecoder(f).Decode(m) != nil || m.Registry != nil && len(m.Stamps) != len(m.Registry.Entries) {
		return &memory{}
	}
	return m
}

// keep may fail, which only costs the next recheck time.
func (m *memory) keep(h state.Home) {
	var text bytes.Buffer
	if m.changed && gob.NewEncoder(&text).Encode(m) == nil {
		_ = durable.WriteFile(h.GateCache(), text.Bytes())
	}
}

// Recheck is [Check] for every tool call: it hashes only the files whose inode,
// size or times differ from when it last found them sound. It leaves Files empty.
func Recheck(ctx context.Context, h state.Home) Result { return recheck(ctx, h, time.Now()) }

func recheck(ctx context.Context, h state.Home, start time.Time) Result {
	m := recall(h)
	defer m.keep(h)
	result := resultOf(h, m.load(h, start))
	if result.State != record.IntegrityOK {
		return result
	}
	result.Registry = m.Registry
	var doubted []Entry
	var places []int
	for i, held := range m.held() {
		if !held {
			doubted, places = append(doubted, m.Registry.Entries[i]), append(places, i)
		}
	}
	for i, s := range hashAll(ctx, doubted, Options{}) {
		if s.err != nil || s.hex() != doubted[i].SHA256 {
			result.Add(diagnose(ctx, doubted[i], s))
		} else {
			m.note(&m.Stamps[places[i]], s.stamp.settled(start))
		}
	}
	return result
}

func (m *memory) note(old *stamp, now stamp) { *old, m.changed = now, m.changed || *old != now }

// load makes m.Registry the one in force.
func (m *memory) load(h state.Home, start time.Time) error {
	if _, err := os.Lstat(h.NextRegistry()); err != nil && m.Registry != nil && m.File.holds(h.Registry()) && m.Key.holds(KeyFile(h)) && checkNewest(h, m.Digest) == nil {
		m.Registry.digest = m.Digest
		return nil
	}
	file, key := stampAt(h.Registry()), stampAt(KeyFile(h))
	r, err := loadSettled(h)
	if err != nil {
		return err
	}
	if m.Registry == nil || r.digest != m.Digest {
		*m = memory{Digest: r.digest, Stamps: make([]stamp, len(r.Entries))}
	}
	m.Registry = r
	m.note(&m.File, file.settled(start))
	m.note(&m.Key, key.settled(start))
	return nil
}

// held reports, for each entry, whether its file still has its stamp.
func (m *memory) held() []bool {
	held := make([]bool, len(m.Stamps))
	share := max(256, len(held)/runtime.GOMAXPROCS(0)+1)
	var workers sync.WaitGroup
	for from := 0; from < len(held); from += share {
		workers.Go(func() {
			for i := from; i < min(from+share, len(held)); i++ {
				held[i] = m.Stamps[i].holds(m.Registry.Entries[i].Path)
			}
		})
	}
	workers.Wait()
	return held
}
