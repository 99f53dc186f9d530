package gateway

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
)

// What stands for a digest when the settings have none.
const (
	absent     = "absent"
	unreadable = "unreadable"
)

type configDetail struct {
	Path   string `json:"path"`
	From   string `json:"from,omitzero"`
	To     string `json:"to"`
	Parses bool   `json:"parses"`
	Error  string `json:"error,omitzero"`
}

// A watcher logs changes to the settings. It goes by content, so it sees any
// way of saving, and a symlink pointed elsewhere.
type watcher struct {
	path   string
	log    *audit.Log
	digest string // the last one logged
}

// start logs the settings as they are, and as a change if the log in dir last saw others.
func (w *watcher) start(dir string) error {
	last, err := audit.Last(dir, "config.", func(e audit.Entry) bool { return e.Source == sourceConfig })
	if err != nil && !errors.Is(err, audit.ErrNoLog) {
		return err
	}
	var detail configDetail
	if last != nil && json.Unmarshal(last.Detail, &detail) == nil {
		w.digest = detail.To
	}
	return w.record(digestOf(w.path))
}

func (w *watcher) look() error {
	if digest := digestOf(w.path); digest != w.digest {
		return w.record(digest)
	}
	return nil
}

func (w *watcher) record(digest string) error {
	problem := errors.New("not a readable file of at most 1 MiB")
	if digest != unreadable {
		_, problem = state.LoadSettings(w.path)
	}
	if digestOf(w.path) != digest {
		return nil // it is being saved; the next look has it whole
	}
	detail := configDetail{Path: w.path, To: digest, Parses: problem == nil}
	event := audit.Event{Identity: identity, Action: "config.load", Outcome: audit.OK, Source: sourceConfig, Detail: &detail}
	if w.digest != "" && w.digest != digest {
		event.Action, detail.From = "config.change", w.digest
	}
	if problem != nil {
		event.Outcome, detail.Error = audit.Warn, problem.Error()
	}
	if _, err := w.log.Append(event); err != nil {
		return err
	}
	w.digest = digest
	return nil
}

func digestOf(path string) string {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	if err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 { // opening a FIFO would hang
		return unreadable
	}
	f, err := os.Open(path)
	if err != nil {
		return unreadable
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return unreadable
	}
	return canon.FormatDigest(sum.Sum(nil))
}
