package witness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

// recentNotes is enough bytes for the last few hundred notes.
const recentNotes = 64 << 10

// anchorNotes is a file with a line for each anchor that the host has sent, since it keeps no copy of those.
type anchorNotes string

func signedAnchors(h state.Home, org string) anchorNotes {
	return anchorNotes(filepath.Join(h.Witness(org), "signed.jsonl"))
}

type anchorNote struct {
	audit.SignedHead
	ExecHash string `json:"exec_hash,omitzero"`
}

func (n anchorNotes) add(note anchorNote) error {
	line, err := json.Marshal(note)
	if err != nil {
		return err
	}
	dir := filepath.Dir(string(n))
	if err := durable.MkdirAll(dir); err != nil {
		return err
	}
	f, err := os.OpenFile(string(n), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append([]byte{'\n'}, line...)) // the newline comes first, to end a line that a crash cut short
	return errors.Join(err, f.Sync(), f.Close(), durable.SyncDir(dir))
}

// has reads the whole file only for an anchor that is not among the newest.
func (n anchorNotes) has(execHash string) (bool, error) {
	if noted, err := n.recently(execHash); noted || err != nil {
		return noted, err
	}
	text, err := os.ReadFile(string(n))
	return bytes.Contains(text, []byte(execHash)), durable.UnlessAbsent(err)
}

func (n anchorNotes) recently(execHash string) (bool, error) {
	f, size, err := durable.Open(string(n))
	if err != nil {
		return false, durable.UnlessAbsent(err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.NewSectionReader(f, max(size-recentNotes, 0), recentNotes))
	return bytes.Contains(text, []byte(execHash)), err
}

func (n anchorNotes) heads() (heads []audit.SignedHead, err error) {
	text, err := os.ReadFile(string(n))
	for line := range bytes.Lines(text) {
		var note anchorNote
		if json.Unmarshal(line, &note) == nil {
			heads = append(heads, note.SignedHead)
		}
	}
	return heads, durable.UnlessAbsent(err)
}

// SignedHeads returns the lines of its audit log that a host knows it has signed, in its anchors
// and in the jobs that it keeps. It asks no server, and returns none for a host that isn't enrolled.
func SignedHeads(h state.Home) ([]audit.SignedHead, error) {
	e, err := h.Enrolment()
	if errors.Is(err, state.ErrNotEnrolled) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	heads, err := signedAnchors(h, e.OrgID).heads()
	if err != nil {
		return nil, fmt.Errorf("can't read which heads this host has anchored: %w", err)
	}
	// An anchor of the first releases has no note.
	var last lastAnchor
	if text, err := os.ReadFile(h.AnchorState()); err == nil && json.Unmarshal(text, &last) == nil && last.Head != "" {
		heads = append(heads, audit.SignedHead{Seq: last.Seq, Digest: last.Head})
	}
	err = outbox.Open(h).EachHead(func(seq int64, digest string, at time.Time) {
		heads = append(heads, audit.SignedHead{Seq: seq, Digest: digest, At: at})
	})
	if err != nil {
		return nil, fmt.Errorf("can't read which heads this host's jobs carry: %w", err)
	}
	return heads, nil
}

// RememberHead keeps a signed head for good, so that an acknowledgement of its loss outlasts the job that carried it.
func RememberHead(h state.Home, head audit.SignedHead) error {
	e, err := h.Enrolment()
	if err != nil {
		return err
	}
	return signedAnchors(h, e.OrgID).add(anchorNote{SignedHead: head})
}
