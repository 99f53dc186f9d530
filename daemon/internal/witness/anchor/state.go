package anchor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

const (
	lockName = "anchor"
	// A host may sign burst anchors at once, and earns one back each refill.
	burst  = 10
	refill = time.Minute
)

// A state is the newest anchor that this host signed. No verdict rests on it.
type latest struct {
	DaemonID string `json:"daemon_id"`
	Seq      int64  `json:"audit_seq"`
	Head     string `json:"audit_head"`
	// Pending is the anchor, until the control plane has answered.
	Pending  []byte `json:"pending,omitempty"`
	Conflict bool   `json:"conflict,omitzero"`
	// Full is when the whole burst is to be had again.
	Full time.Time `json:"full_at"`
}

func stateFile(h state.Home) string { return filepath.Join(h.Dir, "anchor", "state.json") }

// loadState starts afresh from a file that is lost, damaged or another identity's,
// which costs at most one more anchor.
func loadState(h state.Home, daemonID string) (s latest) {
	text, err := os.ReadFile(stateFile(h))
	if err != nil || json.Unmarshal(text, &s) != nil || s.DaemonID != daemonID {
		return latest{DaemonID: daemonID}
	}
	return s
}

func (s *latest) save(h state.Home) error {
	text, err := json.Marshal(s)
	if err == nil {
		err = durable.WriteFile(stateFile(h), text)
	}
	if err != nil {
		return fmt.Errorf("can't keep the anchor: %w", err)
	}
	return nil
}

// spend takes one anchor from the allowance, or says how long until there is one.
func (s *latest) spend(now time.Time) (wait time.Duration) {
	debt := max(s.Full.Sub(now), 0)
	if debt > burst*refill { // the clock was set back, which must not stop anchors
		debt = 0
	}
	if wait = debt - (burst-1)*refill; wait > 0 {
		return wait
	}
	s.Full = now.Add(debt + refill)
	return 0
}

// Forget makes the next [Post] anchor the head again, for a chain that has lost records.
func Forget(h state.Home) error {
	unlock, err := h.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	if err := os.Remove(stateFile(h)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
