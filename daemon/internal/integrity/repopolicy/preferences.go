package repopolicy

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
)

// followPreferences takes a personal settings file as found anew, if all that has changed in it is preferences.
// That covers one that the agent has made for its first.
func (w *Watch) followPreferences(ctx context.Context, have map[string]fileState) {
	b := w.current()
	for _, path := range slices.Sorted(maps.Keys(have)) {
		a, abs := agent.PersonalSettings(path), filepath.Join(w.top, path)
		was, found := w.originals[path]
		if a == nil || b == nil || b.has(path) || was.fileState == have[path] || w.isRegistered(path) {
			continue
		}
		// Through a link, the file that the agent reads could be changed where no check looks.
		if !isFile(have[path]) || found && !isFile(was.fileState) || fspath.Real(abs) != abs {
			continue
		}
		now, err := readOriginal(abs, have[path], members.MaxFile)
		if err != nil || members.Sum(now.content) != now.sha256 {
			continue
		}
		if members.Read(a, now.content).SHA256 != members.Read(a, was.content).SHA256 {
			continue
		}
		if !found {
			if free, err := w.onlyByDefault(ctx, []string{path}); err != nil || len(free) == 0 {
				continue
			}
		}
		switch rules := newAllowRules(a, was.content, now.content); {
		case len(rules) == 0 || w.allowed == nil || w.allowed(path, rules, found):
			w.originals[path] = now
		case found:
			have[path] = was.fileState
		default:
			delete(have, path)
		}
	}
}

// DifferOnlyInPreferences reports whether path is a personal settings file, and all that counts of it is the same in two trees.
func DifferOnlyInPreferences(path string, base, head git.Tree) bool {
	a := agent.PersonalSettings(path)
	if a == nil {
		return false
	}
	digest := func(tree git.Tree) string {
		entry, err := tree.Entry(path)
		var text []byte // a file that isn't there has no members
		if err == nil && entry != (git.Entry{}) {
			if !isFile(fileState{mode: entry.Mode}) {
				return ""
			}
			text, err = tree.ReadFile(path)
		}
		if err != nil {
			return ""
		}
		return members.Read(a, text).SHA256
	}
	before := digest(base)
	return before != "" && before == digest(head)
}

func isFile(s fileState) bool { return s.mode == git.ModePlain || s.mode == git.ModeExecutable }

func newAllowRules(a *agent.Agent, before, after []byte) []string {
	known := map[string]bool{}
	for _, rule := range a.AllowRules(before) {
		known[rule] = true
	}
	return slices.DeleteFunc(a.AllowRules(after), func(rule string) bool { return known[rule] })
}

// digest names what counts of the file at path. It is empty for settings that hold only preferences, as for no file.
func (o original) digest(path string) string {
	a := agent.PersonalSettings(path)
	if a == nil || !isFile(o.fileState) {
		return o.mode + ":" + o.sha256
	}
	f := members.Read(a, o.content)
	if f.OnlyPreferences() {
		return ""
	}
	return "members:" + f.SHA256
}
