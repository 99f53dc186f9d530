package repopolicy

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
)

// A job that is killed, or that keeps the last check from working, leaves its changes to the files that
// were taken as found. So a note of those files stands from a job's start until its tree is seen to be sound.

// Begin writes the note. Call it when the job is sure to start, and [Watch.End] when it is over.
func (w *Watch) Begin() error {
	var text []byte
	for path, o := range w.originals {
		if digest := o.digest(path); digest != "" {
			text = fmt.Appendf(text, "%s %q\n", digest, path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(w.note), 0o700); err != nil {
		return err
	}
	w.ownsNote = true
	return os.WriteFile(w.note, text, 0o600) // one that a crash cuts short only vouches for less
}

// End removes the note, unless the job has left something that the next would take as found.
func (w *Watch) End(ctx context.Context) error {
	if w.turn != nil {
		return w.EndTurn()
	}
	if w.troubled {
		report, err := w.Check(ctx)
		if err != nil || w.leavesUnsettled(report.Problems) {
			return nil //nolint:nilerr // the last check has reported it
		}
	}
	return durable.UnlessAbsent(os.Remove(w.note))
}

// sinceUnsettled compares the files that were taken as found with an earlier job's note, if that still stands.
func (w *Watch) sinceUnsettled() (problems []Problem, err error) {
	text, err := os.ReadFile(w.note)
	if err != nil {
		return nil, durable.UnlessAbsent(err)
	}
	noted, changed := map[string]string{}, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		var digest, path string
		if _, err := fmt.Sscanf(line, "%s %q", &digest, &path); err == nil {
			_, there := disk{}.kind(filepath.Join(w.top, path))
			noted[path], changed[path] = digest, !there
		}
	}
	for path, o := range w.originals {
		changed[path] = noted[path] != o.digest(path)
	}
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		if changed[path] {
			problems = append(problems, Problem{Path: path, What: "may have been changed by an earlier job that wasn't put right", Unsettled: true})
		}
	}
	return problems, nil
}
