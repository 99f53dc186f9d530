package integrity

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// rechecked rechecks as if every file had long been still.
func rechecked(t *testing.T, h state.Home, want string) {
	t.Helper()
	if r := recheck(t.Context(), h, time.Now().Add(time.Hour)); r.State != want {
		t.Fatalf("state %s, want %s: %v", r.State, want, r.Err())
	}
}

// disguise changes a byte and keeps the inode, size and mtime. It goes on until
// the clock has moved, which settleTime stands for outside tests.
func disguise(t *testing.T, path string) {
	before := stampAt(path)
	text, err := os.ReadFile(path)
	must(t, err)
	text[0] ^= 1
	for stampAt(path) == before {
		must(t, os.WriteFile(path, text, 0o600))
		must(t, os.Chtimes(path, time.Time{}, time.Unix(0, before.Modified)))
	}
}

func TestRecheckCatchesDisguisedEdits(t *testing.T) {
	for i := range 3 {
		h := newHome(t)
		r := fill(t, h, 600, 1)
		rechecked(t, h, record.IntegrityOK)
		for _, same := range readCache(h).unchanged() {
			if !same {
				t.Fatal("a sound file would be hashed again")
			}
		}
		if got := Recheck(t.Context(), h).Registry; got.Digest() != r.Digest() || len(got.Entries) != 600 {
			t.Fatal("the remembered registry differs")
		}
		disguise(t, []string{r.Entries[599].Path, h.Registry(), KeyFile(h)}[i])
		rechecked(t, h, record.IntegrityFailed)
		rechecked(t, h, record.IntegrityFailed)
	}
}

func TestRecheckTrustsNoFreshFileAndNoDamagedCache(t *testing.T) {
	h, start := newHome(t), time.Now()
	fill(t, h, 2, 1)
	recheck(t.Context(), h, start)
	if m := readCache(h); m.Registry != nil {
		t.Fatalf("remembered %v", m.Stamps)
	}
	must(t, os.WriteFile(h.GateCache(), []byte("junk"), 0o600))
	rechecked(t, h, record.IntegrityOK)
}

func TestRecheckReadsOnlyNewEvents(t *testing.T) {
	h := newHome(t)
	log := func(action string) {
		logEvents(t, h, action, 1)
		logEvents(t, h, "other", 2*bookmarkEvery)
	}
	log("integrity.inix")
	rechecked(t, h, record.IntegrityUnconfigured)
	// Only a second reading of the old line could see this.
	files, err := filepath.Glob(filepath.Join(h.Audit(), "audit-*"))
	must(t, err)
	text, err := os.ReadFile(files[0])
	must(t, err)
	must(t, os.WriteFile(files[0], bytes.Replace(text, []byte("inix"), []byte("init"), 1), 0o600))
	log("other")
	rechecked(t, h, record.IntegrityUnconfigured)
	log(ActionInit)
	rechecked(t, h, record.IntegrityFailed)
	rechecked(t, h, record.IntegrityFailed)
}

func logEvents(t *testing.T, h state.Home, action string, n int) {
	_, err := audit.Open(h.Audit()).Append(slices.Repeat([]audit.Event{audit.ByOperator(action, audit.OK, nil)}, n)...)
	must(t, err)
}

// A folder that is moved away and back keeps the stamps of its files.
func TestAnOlderRegistryFailsWhereverTheBookmarkIs(t *testing.T) {
	for _, events := range []int{0, 1, bookmarkEvery, 3 * bookmarkEvery} {
		h := newHome(t)
		path := fill(t, h, 1, 1).Entries[0].Path
		logEvents(t, h, "other", events+1)
		rechecked(t, h, record.IntegrityOK)

		aside := h.Integrity() + ".old"
		must(t, errors.Join(os.Rename(h.Integrity(), aside), os.CopyFS(h.Integrity(), os.DirFS(aside))))
		_, err := Remove(h, []string{path})
		must(t, errors.Join(err, os.RemoveAll(h.Integrity()), os.Rename(aside, h.Integrity())))
		for range 3 {
			rechecked(t, h, record.IntegrityFailed)
			logEvents(t, h, "other", events+1)
		}
		write(t, h, "secrets/gate.bookmark", `{"seq":999,"ts":"of another log"}`)
		rechecked(t, h, record.IntegrityFailed)
	}
}
