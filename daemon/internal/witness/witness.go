// Package witness makes a host and its org's chain witnesses of each other. The host holds
// the control plane to what it has shown and acknowledged; anchors seal the head of the
// host's audit log in the chain, and [Compare] holds a log to those heads.
//
// Under secrets/witness/org-<org>/:
//
//	state.json    the newest checkpoint, and the alarm if one stands
//	signed.jsonl  a note of each anchor that the host has sent
//	checked       its mtime is when the last check began
//	owed/         acknowledged records that are not proven yet; the outbox adds them
//	evidence/*/   what each alarm rests on; never removed
//
// One lock covers reading the state, asking the server and writing the state, so
// no process ever compares an answer with a checkpoint that is newer than its question.
package witness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/proof"
)

const lockName = "witness"

// State is what a host knows of its org's chain.
type State struct {
	// Held is the newest checkpoint that passed, or nil. Note is its signed text.
	Held  *proof.Checkpoint `json:"held,omitzero"`
	Note  string            `json:"note,omitzero"`
	Alarm *Alarm            `json:"alarm,omitzero"`
	// Searched is nil until the host holds a checkpoint.
	Searched *Mark `json:"searched,omitzero"`
}

func stateFile(h state.Home, org string) string {
	return filepath.Join(h.Witness(org), "state.json")
}

// Read returns the state without waiting or asking the server.
func Read(h state.Home, org string) (s State, err error) {
	text, err := os.ReadFile(stateFile(h, org))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err != nil {
		return State{}, fmt.Errorf("can't read %s, which holds this host's checkpoint; "+
			"restore it, or move it away to trust the chain as it is now: %w", stateFile(h, org), err)
	}
	return s, nil
}

// A Report is what a check showed.
type Report struct {
	// Checkpoint is nil if the control plane has never had a key, so nothing can be witnessed.
	Checkpoint *proof.Checkpoint `json:"checkpoint,omitzero"`
	// Proven counts the records proven this time, and Waiting those that still have time to appear.
	Proven  int `json:"proven"`
	Waiting int `json:"waiting"`
	// Unprovable names the records of an earlier identity that this host can't look up.
	Unprovable []string `json:"unprovable,omitzero"`
	// Pinned is the id of a key that was pinned this time.
	Pinned string `json:"pinned,omitzero"`
	// Clock says that this host's differs from the control plane's, and Unpruned
	// why old jobs are still there. Neither fails a check.
	Clock    error `json:"-"`
	Unpruned error `json:"-"`
}

// A checker holds the lock for one check.
type checker struct {
	State
	home   state.Home
	box    *outbox.Outbox
	remote *outbox.Remote
	report Report
}

func with(h state.Home, work func(*checker) error) (Report, error) {
	unlock, err := h.Lock(lockName)
	if err != nil {
		return Report{}, err
	}
	defer unlock()
	return locked(h, work)
}

func locked(h state.Home, work func(*checker) error) (Report, error) {
	s := &checker{home: h, box: outbox.Open(h)}
	e, err := h.Enrolment() // read under the lock, since its last holder may have pinned a key
	if err != nil {
		return Report{}, err
	}
	s.remote, err = outbox.Connect(e)
	if err != nil {
		return Report{}, err
	}
	s.State, err = Read(h, e.OrgID)
	if err != nil {
		return Report{}, err
	}
	s.markHeld()
	err = work(s)
	s.report.Checkpoint, s.report.Clock = s.Held, s.remote.Skew().Err()
	return s.report, err
}

// Follow takes the newest checkpoint, and its key, if it extends the one held.
// The error is an [*Alarm] if it doesn't, or if one stands.
func Follow(ctx context.Context, h state.Home) (Report, error) {
	return with(h, func(s *checker) error { return s.follow(ctx) })
}

// Check is [Follow], and then demands a proof of each record that is acknowledged, and looks for records that the
// host didn't sign. Then it removes old jobs, unless they may have to be posted again or have yet to be compared.
func Check(ctx context.Context, h state.Home) (Report, error) {
	return with(h, func(s *checker) error { return s.round(ctx) })
}

func (s *checker) round(ctx context.Context) error {
	_ = checked(s.home, s.remote.Host.OrgID).Set(time.Now()) // without it, the next job only checks sooner
	err := s.check(ctx)
	if s.Alarm == nil && (s.Held == nil || s.Searched != nil && s.Searched.Seq == s.Held.Size) {
		s.report.Unpruned = s.box.PruneDaily(s.remote, time.Now())
	}
	return err
}

func (s *checker) save() error {
	if s.Held != nil && s.Searched != nil { // a shorter chain may have been accepted
		s.Searched.Seq = min(s.Searched.Seq, s.Held.Size)
	}
	text, err := json.Marshal(s.State, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return durable.WriteFile(stateFile(s.home, s.remote.Host.OrgID), append(text, '\n'))
}

func (s *checker) log(action, outcome string, detail any) error {
	event := audit.ByOperator(action, outcome, detail)
	if action != actionAccept {
		event.Identity, event.Source = "witness", "witness"
	}
	if _, err := audit.Open(s.home.Audit()).Append(event); err != nil {
		return fmt.Errorf("can't log %s: %w", action, err)
	}
	return nil
}
