package integrity

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/state"
)

// What a change did to a file.
const (
	Added   = "added"
	Updated = "updated"
	Removed = "removed"
)

// A Change is what Init, Update or Remove did.
type Change struct {
	Registry   *Registry
	Files      []FileChange
	PolicyHash string
	// Unmatched are the patterns for which Init found no file.
	Unmatched []string
}

// A FileChange is what happened to one entry. The hashes are bare hex.
type FileChange struct {
	Path     string `json:"path"`
	Change   string `json:"change"`
	SHA256   string `json:"sha256,omitzero"`
	Previous string `json:"previous,omitzero"`
	// Members says how a settings file changed, where that is known.
	Members []members.Change `json:"members,omitzero"`
}

// Plan returns what Init would register, and refuses what Init would. It
// hashes and writes nothing.
func Plan(ctx context.Context, h state.Home, patterns []string) (Change, error) {
	if len(patterns) == 0 {
		return Change{}, fmt.Errorf("integrity.paths is empty; list the policy files in %s, "+
			`as in {integrity: {paths: ["~/policy"]}}`, h.ConfigFile())
	}
	r := &Registry{Version: version, CreatedAt: now(), Patterns: patterns}
	set, err := r.Set(h)
	if err != nil {
		return Change{}, err
	}
	found, err := set.Walk(ctx)
	if err != nil {
		return Change{}, err
	}
	if len(found.Paths) == 0 {
		return Change{}, fmt.Errorf("integrity.paths matches no file; correct it in %s (relative patterns start at %s)", h.ConfigFile(), h.Dir)
	}
	r.Entries, err = newEntries(found.Paths, r.CreatedAt)
	return Change{Registry: r, Unmatched: found.Unmatched}, err
}

// Init registers the files that patterns match, and makes the key if there is
// none. Only with force does it replace a registry.
func Init(ctx context.Context, h state.Home, patterns []string, force bool, o Options) (Change, error) {
	return change(h, ActionInit, func(finished string) (Change, error) {
		if _, err := os.Lstat(h.Registry()); err == nil && !force && finished != ActionInit {
			return Change{}, fmt.Errorf("%s exists already; "+
				"change entries with `countersign integrity update PATH`, or start again with --force", h.Registry())
		}
		c, err := Plan(ctx, h, patterns)
		if err == nil {
			err = hashInto(ctx, c.Registry.Entries, o)
		}
		if err == nil {
			err = c.Registry.moveAgentFiles(h, c.Registry.CreatedAt)
		}
		if err != nil {
			return Change{}, err
		}
		detail := map[string]any{"force": force, "patterns": clipList(patterns)}
		before := &Registry{}
		if old, err := read(h, h.Registry()); err == nil {
			_ = old.openStore(h) // its files then count as added
			before, detail["previous_digest"] = old, old.Digest()
		}
		c.Files = compareRegistries(h, before, c.Registry)
		key, created, err := ensureKey(h)
		if err != nil {
			return Change{}, err
		}
		detail["created_key"] = created
		err = commit(h, &c, key, ActionInit, detail)
		return c, err
	})
}

// newEntries returns an entry, not yet hashed, for each path.
func newEntries(paths []string, at string) ([]Entry, error) {
	entries := make([]Entry, len(paths))
	var refused []error
	for i, path := range paths {
		f, err := open(path)
		if err == nil {
			entries[i], err = Entry{Path: path, Size: f.size, AddedAt: at}, f.Close()
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("there is no such file, or it is a broken link")
		}
		if !utf8.ValidString(path) {
			err = errors.New("its name isn't UTF-8, which the registry can't hold")
		}
		if err != nil {
			refused = append(refused, Problem{path, KindUnreadable, err.Error()})
		}
	}
	return entries, refusal(refused)
}

// hashInto fills in the entries' hashes and sizes.
func hashInto(ctx context.Context, entries []Entry, o Options) error {
	var refused []error
	for i, s := range hashAll(ctx, entries, o) {
		if s.err != nil {
			refused = append(refused, Problem{entries[i].Path, KindUnreadable, s.err.Error()})
			continue
		}
		entries[i].SHA256, entries[i].Size = s.hex(), s.size
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return refusal(refused)
}

func refusal(problems []error) error {
	if len(problems) == 0 {
		return nil
	}
	return fmt.Errorf("nothing was registered, because of:\n%v\nMend each, or leave it out (in integrity.paths, with a ! pattern)",
		errors.Join(problems...))
}

// compareRegistries lists the entries that differ, in the registry and in its store.
func compareRegistries(h state.Home, before, after *Registry) []FileChange {
	entries := func(r *Registry) []Entry {
		all := slices.Clip(r.Entries)
		for _, f := range r.AgentFiles {
			all = append(all, Entry{Path: f.Path, SHA256: f.SHA256})
		}
		return all
	}
	changes := compare(entries(before), entries(after))
	for i, c := range changes {
		if c.Change == Updated && slices.ContainsFunc(after.AgentFiles, hasPath(c.Path)) {
			changes[i].Members = members.Compare(acceptedMembers(h, c.Previous), acceptedMembers(h, c.SHA256))
		}
	}
	return changes
}

// compare lists the entries that differ.
func compare(before, after []Entry) []FileChange {
	old := make(map[string]string, len(before))
	for _, e := range before {
		old[e.Path] = e.SHA256
	}
	var changes []FileChange
	for _, e := range after {
		if previous, ok := old[e.Path]; !ok {
			changes = append(changes, FileChange{Path: e.Path, Change: Added, SHA256: e.SHA256})
		} else if previous != e.SHA256 {
			changes = append(changes, FileChange{Path: e.Path, Change: Updated, SHA256: e.SHA256, Previous: previous})
		}
		delete(old, e.Path)
	}
	for _, e := range before {
		if _, gone := old[e.Path]; gone {
			changes = append(changes, FileChange{Path: e.Path, Change: Removed, Previous: e.SHA256})
		}
	}
	return changes
}

// now writes the time as JavaScript's toISOString does.
func now() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }
