package integrity

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/state"
)

// An AgentFile is the entry of a file that `hook install` protects, and that the registry's own rule would
// make a nuisance: settings in which an agent saves preferences, or a repository's personal file.
type AgentFile struct {
	Path string `json:"path"`
	// Agent names the agent whose settings these are. It is empty for a file of another kind.
	Agent string `json:"agent,omitzero"`
	// Repo is the real path of the only repository that the file concerns. It is empty for a file of the host's.
	Repo string `json:"repo,omitzero"`
	// SHA256 is the [members.File]'s.
	SHA256 string `json:"sha256"`
	// Unseen marks settings that had changed when they left the registry. SHA256 is then still that of the registered bytes.
	Unseen     bool   `json:"unseen,omitzero"`
	AcceptedAt string `json:"acceptedAt"`
}

// A FileDifference is how a settings file differs from its entry.
type FileDifference struct {
	Path    string           `json:"path"`
	Members []members.Change `json:"members"`
}

// concerns reports whether the file steers an agent that works in any of dirs, which are real paths.
func (f AgentFile) concerns(dirs []string) bool {
	return f.Repo == "" || slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Inside(dir, f.Repo) })
}

// NoRepo is the folder of work that no repository's personal files steer.
const NoRepo = "/"

// workDirs returns the real paths of [Options.Dirs], if r has a file that asks for them.
func (r *Registry) workDirs(dirs []string) (all []string) {
	if !slices.ContainsFunc(r.AgentFiles, func(f AgentFile) bool { return f.Repo != "" }) {
		return nil
	}
	if len(dirs) == 0 {
		dirs = []string{"."}
	}
	for _, dir := range slices.Compact(slices.Clone(dirs)) {
		if abs, err := filepath.Abs(dir); err == nil { // a folder that is gone is in no repository
			all = append(all, fspath.Real(abs))
		}
	}
	return all
}

// readWhole returns a file's bytes as they are, and its stamp from before the reading.
func readWhole(path string) ([]byte, stamp, error) {
	f, err := open(path)
	if err != nil {
		return nil, stamp{}, err
	}
	defer f.Close()
	if f.size > members.MaxFile {
		return nil, stamp{}, errTooLarge
	}
	text, err := io.ReadAll(io.LimitReader(f, members.MaxFile+1))
	if len(text) > members.MaxFile {
		return nil, stamp{}, errTooLarge
	}
	return text, f.stamp, err
}

// checkAgentFile adds any problem of a file's. It returns the file's hex digest, if it
// could be read, and its stamp, if it is sound.
func (r *Result) checkAgentFile(ctx context.Context, h state.Home, f AgentFile) (digest string, _ stamp) {
	a := agent.Named(f.Agent)
	text, seen, err := readWhole(f.Path)
	if err != nil {
		// Personal settings that held only preferences are as good as none.
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if !absent || f.Repo == "" || a == nil || members.Read(a, nil).SHA256 != f.SHA256 {
			r.Add(diagnose(ctx, Entry{Path: f.Path}, sum{err: err}))
		}
		return "", stamp{}
	}
	found := members.Read(a, text)
	if found.SHA256 == f.SHA256 || f.Unseen && members.Sum(text) == f.SHA256 {
		return found.SHA256, seen
	}
	cause := "changed"
	changes := members.Compare(acceptedMembers(h, f.SHA256), found.List())
	switch {
	case f.Unseen:
		cause = "changed before this version first saw it, so what changed isn't known: read it before you accept it"
	case a != nil && !found.Parsed:
		cause = "changed: it isn't JSON that " + a.Title + " is sure to read: " + found.Unparsed
	case len(changes) > 0:
		cause = "changed: " + members.Names(changes)
		r.Differences = append(r.Differences, FileDifference{f.Path, changes})
	}
	r.Add(Problem{f.Path, KindChanged, cause})
	return found.SHA256, stamp{}
}

// Elsewhere returns the problems of the personal files that a check left out, as they concern other repositories.
func (r Result) Elsewhere(ctx context.Context, h state.Home) []Problem {
	if r.Registry == nil {
		return nil
	}
	var others Result
	for _, f := range r.Registry.AgentFiles {
		if !f.concerns(r.dirs) {
			others.checkAgentFile(ctx, h, f)
		}
	}
	return others.Problems
}

// LeftOut counts the personal files of other repositories.
func (r Result) LeftOut() (n int) {
	for _, f := range r.Registry.AgentFiles {
		if !f.concerns(r.dirs) {
			n++
		}
	}
	return n
}

// SameEntries reports whether two checks of one folder went by the same entries. Those of other repositories don't count.
func (r Result) SameEntries(other Result) bool {
	a, b := r.Registry, other.Registry
	if a == nil || b == nil {
		return a == b
	}
	if a.digest == b.digest {
		return true
	}
	dirs := slices.Concat(r.dirs, other.dirs)
	here := func(of *Registry) (string, []AgentFile) {
		timeless := Registry{CreatedAt: of.CreatedAt, Patterns: of.Patterns, Entries: of.Entries}
		files := slices.DeleteFunc(slices.Clone(of.AgentFiles), func(f AgentFile) bool { return !f.concerns(dirs) })
		return string(timeless.signedText()), files
	}
	textA, filesA := here(a)
	textB, filesB := here(b)
	return textA == textB && slices.Equal(filesA, filesB)
}

// Protected returns an entry for each file that agents may not write. An [AgentFile]'s has only its path.
func (r *Registry) Protected() []Entry {
	all := slices.Clip(r.Entries)
	for _, f := range r.AgentFiles {
		all = append(all, Entry{Path: f.Path})
	}
	return all
}

// Count returns the number of protected files.
func (r *Registry) Count() int { return len(r.Entries) + len(r.AgentFiles) }
