package integrity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/state"
)

// Every change registers files byte for byte, and then moves those of `hook install` to the store.
// A registry from before there was a store is upgraded by a change that does nothing else.

// installed returns the settings files of the agents whose patterns `hook install` has signed, and those agents' personal names.
func (r *Registry) installed(h state.Home) (settings map[string]*agent.Agent, personal []string) {
	user := RootsOf(h, "").User
	literal := func(source string) string {
		if rest, ok := strings.CutPrefix(source, "~/"); ok {
			return filepath.Join(user, pattern.Unescape(rest))
		}
		return pattern.Unescape(source)
	}
	settings = map[string]*agent.Agent{}
	for _, name := range agent.Installable() {
		a := agent.Named(name)
		for _, source := range r.Patterns {
			dir, ok := strings.CutSuffix(source, a.Policy.User[0])
			if !ok || !strings.HasSuffix(dir, "/") || strings.HasPrefix(dir, "!") {
				continue
			}
			settings[filepath.Join(literal(dir), a.Settings.File)] = a
			personal = append(personal, a.Policy.Personal...)
			managed := []string{a.Settings.Managed, a.Settings.ManagedMac, os.Getenv(a.Settings.ManagedVariable)}
			for _, other := range r.Patterns {
				if path := literal(other); path != "" && slices.Contains(managed, path) {
					settings[path] = a
				}
			}
		}
	}
	return settings, personal
}

// movable returns the entries that belong in the store, each as [AgentFile.Unseen].
func (r *Registry) movable(h state.Home) (files []AgentFile) {
	settings, personal := r.installed(h)
	if len(settings) == 0 {
		return nil
	}
	for _, e := range r.Entries {
		f := AgentFile{Path: e.Path, SHA256: e.SHA256, Unseen: true}
		a := settings[e.Path]
		if a == nil {
			f.Repo = r.repositoryOf(h, e.Path, personal)
			a = agent.PersonalSettings(e.Path)
			if f.Repo == "" {
				continue
			}
		}
		if a != nil {
			f.Agent = a.Name
		}
		files = append(files, f)
	}
	return files
}

// repositoryOf returns the repository whose personal file path is, or "". One that a signed pattern asks for is the host's.
func (r *Registry) repositoryOf(h state.Home, path string, personal []string) string {
	for _, name := range personal {
		dir, ok := strings.CutSuffix(path, name)
		if !ok || !strings.HasSuffix(dir, "/") {
			continue
		}
		if set, err := r.Set(h); err != nil || set.Match(path) {
			return ""
		}
		dir = fspath.Real(filepath.Clean(dir))
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			return dir // the repository was deleted
		}
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
				return dir
			}
		}
	}
	return ""
}

// see returns an unseen file's members, if it has just the bytes that were registered.
func (f AgentFile) see() (_ members.File, ok bool) {
	if !f.Unseen {
		return members.File{}, false
	}
	text, _, err := readWhole(f.Path)
	if err != nil || members.Sum(text) != f.SHA256 {
		return members.File{}, false
	}
	return members.Read(agent.Named(f.Agent), text), true
}

// moveAgentFiles moves entries to the store, in place of any that it has for those files. It accepts no other bytes than theirs.
func (r *Registry) moveAgentFiles(h state.Home, at string) error {
	old := map[string]AgentFile{}
	for _, f := range r.AgentFiles {
		old[f.Path] = f
	}
	moved := r.movable(h)
	// A file that is in the store stays there, though this process might not have put it there.
	for _, e := range r.Entries {
		if f, ok := old[e.Path]; ok && !slices.ContainsFunc(moved, hasPath(e.Path)) {
			f.SHA256, f.Unseen = e.SHA256, true
			moved = append(moved, f)
		}
	}
	r.Entries = slices.DeleteFunc(r.Entries, func(e Entry) bool { return slices.ContainsFunc(moved, hasPath(e.Path)) })
	kept := slices.DeleteFunc(r.AgentFiles, func(f AgentFile) bool { return slices.ContainsFunc(moved, hasPath(f.Path)) })
	r.AgentFiles = slices.Concat(kept, moved)
	for i := range r.AgentFiles {
		f := &r.AgentFiles[i]
		if found, ok := f.see(); ok {
			f.SHA256, f.Unseen = found.SHA256, false
			if err := keepMembers(h, found); err != nil {
				return err
			}
		}
		f.Unseen = f.Unseen && f.Agent != "" // of any other file, the bytes are all that counts
		f.AcceptedAt = at
		if was := old[f.Path]; was.SHA256 == f.SHA256 {
			f.AcceptedAt = was.AcceptedAt
		}
	}
	slices.SortFunc(r.AgentFiles, func(a, b AgentFile) int { return strings.Compare(a.Path, b.Path) })
	return nil
}

func hasPath(path string) func(AgentFile) bool {
	return func(f AgentFile) bool { return f.Path == path }
}

// outdated reports whether a change would move an entry, or see a file for the first time.
func (r *Registry) outdated(h state.Home) bool {
	return len(r.movable(h)) > 0 || slices.ContainsFunc(r.AgentFiles, AgentFile.restored)
}

// restored reports whether an unseen file has its registered bytes again.
func (f AgentFile) restored() bool {
	_, ok := f.see()
	return ok
}

// loadUpgraded is [loadRecovered], after any move that is due. A host that can't be written goes on byte for byte.
func loadUpgraded(h state.Home) (*Registry, error) {
	r, err := loadRecovered(h)
	if err != nil || !r.outdated(h) {
		return r, err
	}
	_, _ = change(h, ActionUpdate, func(string) (Change, error) { // it logs its own failure
		if r, err := Load(h); err != nil || !r.outdated(h) { // another process came first
			return Change{}, err
		}
		return editLocked(h, map[string]any{"upgrade": true}, func(*Registry, string) error { return nil })
	})
	return loadRecovered(h)
}

// holdsOnlyPreferences reports whether path is among settings, and has nothing that counts.
func holdsOnlyPreferences(settings map[string]*agent.Agent, path string) bool {
	if settings[path] == nil {
		return false
	}
	text, _, err := readWhole(path)
	return err == nil && members.Read(settings[path], text).OnlyPreferences()
}
