package witness

import (
	"fmt"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

const (
	anchorLock = "anchor"
	// A host may sign burst anchors at once, and earns one back each refill.
	burst  = 10
	refill = time.Minute
)

// lastAnchor is the newest anchor that this host signed. No verdict rests on it.
type lastAnchor struct {
	DaemonID string `json:"daemon_id"`
	Seq      int64  `json:"audit_seq"`
	Head     string `json:"audit_head"`
	Conflict bool   `json:"conflict,omitzero"`
	// Full is when the whole burst is to be had again.
	Full time.Time `json:"full_at"`
}

// loadLastAnchor starts afresh from a file that is lost, damaged or another identity's,
// which costs at most one more anchor.
func loadLastAnchor(h state.Home, daemonID string) (lastAnchor, error) {
	var stored struct {
		lastAnchor
		// Pending is where the first release kept an unanswered anchor, which now belongs in the spool.
		Pending []byte `json:"pending"`
	}
	text, err := os.ReadFile(h.AnchorState())
	if err != nil || json.Unmarshal(text, &stored) != nil || stored.DaemonID != daemonID {
		return lastAnchor{DaemonID: daemonID}, nil
	}
	last := stored.lastAnchor
	if stored.Pending == nil {
		return last, nil
	}
	if err := last.spool(h, stored.Pending); err != nil {
		return last, err
	}
	return last, last.save(h)
}

// spool puts the anchor that l describes in the outbox.
func (l *lastAnchor) spool(h state.Home, signed []byte) error {
	name := outbox.NameOf(record.Record{Header: record.Header{RecordID: record.AnchorID(l.DaemonID, l.Seq)}})
	_, err := outbox.Open(h).Adopt(name, signed)
	return err
}

func (l *lastAnchor) save(h state.Home) error {
	text, err := json.Marshal(l)
	if err == nil {
		err = durable.WriteFile(h.AnchorState(), text)
	}
	if err != nil {
		return fmt.Errorf("can't keep the anchor: %w", err)
	}
	return nil
}

// spend takes one anchor from the allowance, or says how long until there is one.
func (l *lastAnchor) spend(now time.Time) (wait time.Duration) {
	used := max(l.Full.Sub(now), 0)
	if used > burst*refill { // the clock was set back, which must not stop anchors
		used = 0
	}
	if wait := used - (burst-1)*refill; wait > 0 {
		return wait
	}
	l.Full = now.Add(used + refill)
	return 0
}

// forgetAnchor makes the next [Anchor] seal the head again, for a chain that has lost records.
func forgetAnchor(h state.Home) error {
	unlock, err := h.Lock(anchorLock)
	if err != nil {
		return err
	}
	defer unlock()
	return durable.UnlessAbsent(os.Remove(h.AnchorState()))
}
