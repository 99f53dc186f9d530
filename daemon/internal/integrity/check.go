package integrity

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// Options are common to all that hashes files.
type Options struct {
	// Progress, if set, is told the bytes hashed, a few times a second and only
	// during long work. Calls never overlap.
	Progress func(done, total int64)
	// Dirs are where the agent works: by default, the current folder. A check takes in
	// the personal files of the repositories that hold them, and of no others.
	Dirs []string
}

// Check hashes every registered file. Whatever stops it, the end of ctx too, is
// a failure. It logs nothing: see [Audit].
func Check(ctx context.Context, h state.Home, o Options) Result {
	r, err := loadUpgraded(h)
	result := resultOf(h, err)
	if err != nil {
		return result
	}
	result.Registry, result.Files = r, make([]record.PolicyFile, 0, len(r.Entries))
	for i, s := range hashAll(ctx, r.Entries, o) {
		e := r.Entries[i]
		if s.err == nil {
			result.Files = append(result.Files, record.PolicyFile{Path: e.Path, SHA256: s.digest})
		}
		if s.err != nil || s.hex() != e.SHA256 {
			result.Add(diagnose(ctx, e, s))
		}
	}
	result.dirs = r.workDirs(o.Dirs)
	for _, f := range r.AgentFiles {
		if !f.concerns(result.dirs) {
			continue
		}
		if digest, _ := result.checkAgentFile(ctx, h, f); digest != "" {
			result.Files = append(result.Files, record.PolicyFile{Path: f.Path, SHA256: digestPrefix + digest})
		}
	}
	return result
}

// resultOf returns the verdict that follows from loading the registry.
func resultOf(h state.Home, err error) Result {
	result := Result{State: record.IntegrityOK}
	if errors.Is(err, ErrUnconfigured) {
		result.State = record.IntegrityUnconfigured
	} else if problem, ok := errors.AsType[Problem](err); ok {
		result.Add(problem)
	} else if err != nil {
		result.Add(Problem{h.Registry(), KindRegistry, err.Error()})
	}
	return result
}

// diagnose says how a file differs from its entry.
func diagnose(ctx context.Context, e Entry, s sum) Problem {
	_, swapped := errors.AsType[notRegular](s.err)
	switch {
	case errors.Is(s.err, fs.ErrNotExist), errors.Is(s.err, syscall.ENOTDIR):
		return Problem{e.Path, KindMissing, "missing"}
	case swapped:
		return Problem{e.Path, KindNotRegular, "changed: " + s.err.Error()}
	case errors.Is(s.err, errTooLarge):
		return Problem{e.Path, KindChanged, "changed: " + s.err.Error()}
	case s.err != nil:
		return Problem{e.Path, KindUnreadable, "can't be read: " + s.err.Error()}
	}
	if s.size != e.Size { // converting line endings changes the size
		if endings := registeredEndings(ctx, e); endings != "" {
			return Problem{e.Path, KindLineEndings, "changed: only its line endings differ (registered with " + endings + ")"}
		}
	}
	return Problem{e.Path, KindChanged, "changed"}
}

// Unregistered lists the files that the signed patterns match and that have no entry.
// It leaves out the settings that an agent has made to hold its first preference.
func (r *Registry) Unregistered(ctx context.Context, h state.Home) ([]string, error) {
	paths, err := r.unlisted(ctx, h)
	settings, _ := r.installed(h)
	return slices.DeleteFunc(paths, func(path string) bool { return holdsOnlyPreferences(settings, path) }), err
}

func (r *Registry) unlisted(ctx context.Context, h state.Home) ([]string, error) {
	set, err := r.Set(h)
	if err != nil {
		return nil, err
	}
	found, err := set.Walk(ctx)
	listed := r.listed()
	return slices.DeleteFunc(found.Paths, func(path string) bool { return listed[path] }), err
}

func (r *Registry) listed() map[string]bool {
	listed := make(map[string]bool, r.Count())
	for _, e := range r.Protected() {
		listed[e.Path] = true
	}
	return listed
}

func (r *Registry) index() map[string]int {
	index := make(map[string]int, len(r.Entries))
	for i, e := range r.Entries {
		index[e.Path] = i
	}
	return index
}
