package repopolicy

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

// In a session the work tree is the person's between turns. So a turn answers only for what changed while it ran.

// A turn is the policy files as a turn found them.
type turn struct {
	found map[string]fileState
	// earlier are the files that were taken as found before.
	earlier map[string]original
	// first are those that the session began with.
	first map[string]original
	// unsettled is set if the last check left something that the next job would take as found.
	unsettled bool
}

// BeginTurn takes the policy files as they are now. Later checks excuse what still is so, and what has become the reviewed files.
func (w *Watch) BeginTurn(ctx context.Context) (Report, error) {
	first := w.originals
	if w.turn != nil {
		first = w.turn.first
	}
	w.turn = &turn{earlier: w.originals, first: first}
	w.originals = map[string]original{}
	report, err := w.check(ctx, true)
	if err != nil {
		return report, err
	}
	return report, w.noteTurn()
}

// Retaken returns the files that can run programs, and that the turn took as found though the session began with others.
// No review sees them, and the agent's own word says that they changed between turns.
func (w *Watch) Retaken() (paths []string) {
	if w.turn == nil {
		return nil
	}
	digest := func(files map[string]original, path string) string {
		if o, found := files[path]; found {
			return o.digest(path)
		}
		return ""
	}
	all := maps.Clone(w.turn.first)
	maps.Copy(all, w.originals)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool {
		return KindOf(path) == Instructions || w.isReviewed(path) || digest(w.turn.first, path) == digest(w.originals, path)
	})
}

// cameIntoGit reports whether a file that the reviewed commit lacks needs a review, though the session's first tree may lack it too.
func (w *Watch) cameIntoGit(ctx context.Context, path string) bool {
	b := w.current()
	if w.turn == nil || b == nil || b.commit == "" || b.has(path) || IsPersonal(path) || path == state.ProjectFile {
		return false
	}
	if _, known := w.turn.earlier[path]; known {
		return false
	}
	ignored, _ := w.repo.Ignores(ctx, path) // what git can't tell of needs a review
	return !ignored
}

// noteTurn writes the note, unless another's stands for a job or a turn that left something wrong.
func (w *Watch) noteTurn() error {
	if _, stands := (disk{}).kind(w.note); stands && !w.ownsNote {
		return nil
	}
	return w.Begin()
}

// EndTurn comes after a turn's last check. It removes the note of a sound turn, so that what the person edits next stops no job.
func (w *Watch) EndTurn() (err error) {
	switch {
	case w.turn == nil:
	case w.turn.unsettled:
		err = w.noteTurn()
	case w.ownsNote:
		err = durable.UnlessAbsent(os.Remove(w.note))
	}
	w.ownsNote = false
	return err
}

// asTurnFound reports whether a file that differs from the reviewed one was like that when the turn began.
func (w *Watch) asTurnFound(p Problem, have map[string]fileState) bool {
	if w.turn == nil || w.turn.found == nil || p.Found {
		return false
	}
	was, existed := w.turn.found[p.Path]
	got, exists := have[p.Path]
	return was == got && existed == exists
}

// turnEdits returns the open files that aren't as the turn found them.
func (w *Watch) turnEdits(have map[string]fileState) (paths []string) {
	for _, abs := range w.open {
		path, _ := filepath.Rel(w.top, abs)
		if w.turn != nil && w.turn.found[path] != have[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// leavesUnsettled reports whether the next job would take some of these problems as found.
func (w *Watch) leavesUnsettled(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Found || !w.isReviewed(p.Path) })
}

// IsClosed reports whether a path from the top is that of a policy file which is neither open nor the registry's.
func (w *Watch) IsClosed(path string) bool {
	abs := filepath.Join(w.top, path)
	return w.patterns.Match(abs) && !w.isOpen(path) && !w.registered(abs)
}
