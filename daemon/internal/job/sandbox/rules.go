package sandbox

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A kind is what a rule mounts. Of two rules for one path, the later kind wins.
type kind int

const (
	pinned    kind = iota // mounted onto itself, so that it can't be renamed or removed
	discarded             // readable, with writes going to the step's layer
	emptied               // an empty folder in memory
	writable              // the host's own, writable
	shown                 // the host's own, read-only
	copied                // a read-only copy that the user owns
	protected             // read-only
	masked                // a read-only copy without our tokens
	scrubbed              // a read-only copy of git's settings without their logins
	hidden
)

// A rule covers its path and all below it, but for the paths of other rules.
type rule struct {
	Kind kind
	Path string
	// Source is the host's path, when it isn't Path.
	Source string
}

// A plan is what PID 1 is told.
type plan struct {
	Rules    []rule
	Layer    string
	Network  networkPlan
	UID, GID int
	// View, if set, goes at Tree.
	View *View
	Tree string

	Finish finish

	Path, Dir string
	Args      []string
}

// resolve returns the rule for the file that path leads to, and pins each link
// on the way, which could otherwise be pointed elsewhere.
func resolve(k kind, path string) ([]rule, error) {
	route, err := fspath.Follow(path, fspath.OnDisk)
	if err != nil {
		return nil, err
	}
	var rules []rule
	for _, link := range route.Links {
		rules = append(rules, rule{Kind: pinned, Path: link.Path})
	}
	return append(rules, rule{Kind: k, Path: route.End}), nil
}

// rulesFor returns the rules for those of the paths that this user can reach.
func rulesFor(k kind, paths ...string) (rules []rule) {
	for _, path := range paths {
		if filepath.IsAbs(path) {
			found, _ := resolve(k, path)
			rules = append(rules, found...)
		}
	}
	return rules
}

func endOf(rules []rule) string { return rules[len(rules)-1].Path }

// realPaths returns where those of the paths lead that this user can reach.
func realPaths(paths ...string) (found []string) {
	for _, path := range paths {
		if rules := rulesFor(shown, path); len(rules) > 0 {
			found = append(found, endOf(rules))
		}
	}
	return found
}

// arrange orders rules so that a folder comes before its contents, drops those
// that would change nothing, and pins every folder that could be renamed to get
// a rule's path out of the way.
func arrange(rules []rule) []rule {
	byPath := map[string]rule{}
	for _, r := range rules {
		for ; r.Path != "/"; r = (rule{Kind: pinned, Path: filepath.Dir(r.Path)}) {
			old, seen := byPath[r.Path]
			if !seen || r.Kind > old.Kind {
				byPath[r.Path] = r
			}
			if seen {
				break
			}
		}
	}
	all := slices.SortedFunc(maps.Values(byPath), func(a, b rule) int { return cmp.Compare(a.Path, b.Path) })

	inForce := map[string]kind{"/": protected}
	return slices.DeleteFunc(all, func(r rule) bool {
		around := inForce[filepath.Dir(r.Path)]
		open := around == writable || around == discarded
		var needed bool
		switch r.Kind {
		case pinned, protected:
			needed = open
		case hidden, copied, masked, scrubbed:
			needed = around != hidden && around != emptied
		case discarded:
			needed = around != hidden && around != discarded
		case writable, shown, emptied:
			needed = true
		}
		inForce[r.Path] = around
		if needed && r.Kind != pinned {
			inForce[r.Path] = r.Kind
		}
		return !needed
	})
}
