package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A kind is what a rule mounts. Of two rules for one path, the later kind wins.
type kind int

const (
	pinned    kind = iota // mounted onto itself, so that it can't be renamed or removed
	linked                // a link to Source, made again where the host's is absent
	closed                // an empty folder, read-only
	private               // a folder of the step's layer, empty at first
	given                 // a copy of the file Source, which the step may change if it lies in a private folder
	cached                // like discarded, but its writes go to Source, and it is empty where it can't have an overlay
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

// shows reports whether a rule of this kind puts something of the host's in sight.
func (k kind) shows() bool { return k == given || k == shown || k.takesWrites() }

// takesWrites reports whether a step can change, or seem to change, the host's files under a rule of this kind.
func (k kind) takesWrites() bool { return k == cached || k == discarded || k == writable }

// isEmpty reports whether the host's files are absent under a rule of this kind.
func (k kind) isEmpty() bool { return k == closed || k == private || k == emptied || k == hidden }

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
	// Below has, by a cache's path, the folders that show through it, the topmost first.
	Below map[string][]string
	// View, if set, goes at Tree.
	View *View
	Tree string

	Finish finish

	Path, Dir string
	Args      []string
}

// resolve returns the rule for the file that path leads to, after those for the links on the way.
func resolve(k kind, path string) ([]rule, error) {
	route, err := fspath.Follow(path, fspath.OnDisk)
	if err != nil {
		return nil, err
	}
	return along(k, route), nil
}

// along pins each link of a route, which could otherwise be pointed elsewhere, and keeps it working if its end is in sight.
func along(k kind, route fspath.Route) (rules []rule) {
	for _, link := range route.Links {
		r := rule{Kind: pinned, Path: link.Path}
		if target, err := os.Readlink(link.Path); err == nil && (k.shows() || k == private) {
			r.Kind, r.Source = linked, target
		}
		rules = append(rules, r)
	}
	return append(rules, rule{Kind: k, Path: route.End})
}

// rulesAt is [rulesFor] for paths that the host needn't have.
func rulesAt(k kind, paths ...string) (rules []rule) {
	for _, path := range paths {
		if route, _ := fspath.Follow(path, fspath.OnDisk); filepath.IsAbs(path) && route.End != "/" {
			rules = append(rules, along(k, route)...)
		}
	}
	return rules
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

// pathsOf returns the paths of the rules of one kind.
func pathsOf(k kind, rules []rule) (paths []string) {
	for _, r := range rules {
		if r.Kind == k {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

func insideAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Inside(path, dir) })
}

// A spot is all that the rules say of one path.
type spot struct {
	rule
	// inSight is set if some rule shows the path, and protect if one protects it or something in it.
	inSight, protect bool
}

func (s *spot) add(r rule) {
	s.inSight = s.inSight || r.Kind.shows()
	switch {
	case r.Kind == protected && s.Kind.isEmpty(): // nothing is there to protect
	case r.Kind > s.Kind, s.Kind == protected && r.Kind.isEmpty():
		s.rule = r
	}
}

// within returns the rule to mount at a spot that lies under a rule of another kind, and false if it would change nothing.
func (s *spot) within(around kind) (rule, bool) {
	r := s.rule
	switch r.Kind {
	case pinned, linked:
		if around.takesWrites() {
			return rule{Kind: pinned, Path: r.Path}, true
		} else if r.Kind == pinned {
			return rule{Kind: private, Path: r.Path}, around == private && s.protect
		}
		return r, around.isEmpty() && around != hidden
	case protected:
		if s.inSight && around.isEmpty() || r.Source != "" {
			r.Kind = shown
			return r, true
		}
		return r, around.takesWrites()
	case copied, masked, scrubbed:
		return r, s.inSight || !around.isEmpty()
	case hidden:
		return r, !around.isEmpty()
	case closed:
		return r, around != closed && around != hidden
	case given:
		if around != private {
			r.Kind = shown
		}
	case discarded:
		return r, around != hidden && around != discarded
	case shown:
		return r, r.Source != "" || around != protected && around != shown || fspath.Inside(r.Path, "/dev")
	default:
	}
	return r, true
}

// arrange orders rules so that a folder comes before its contents, drops those
// that would change nothing, and pins every folder that could be renamed to get
// a rule's path out of the way.
func arrange(rules []rule) (arranged []rule) {
	spots := map[string]*spot{}
	for _, r := range rules {
		for path := r.Path; path != "/" && spots[path] == nil; path = filepath.Dir(path) {
			spots[path] = &spot{rule: rule{Kind: pinned, Path: path}}
		}
		if r.Path != "/" {
			spots[r.Path].add(r)
		}
	}
	for _, r := range rules {
		if r.Kind == protected && r.Path != "/" && spots[r.Path].inSight {
			for path := r.Path; path != "/"; path = filepath.Dir(path) {
				spots[path].protect = true
			}
		}
	}
	inForce := map[string]kind{"/": protected}
	for _, path := range slices.Sorted(maps.Keys(spots)) {
		inForce[path] = inForce[filepath.Dir(path)]
		r, needed := spots[path].within(inForce[path])
		if needed {
			arranged = append(arranged, r)
		}
		if needed && r.Kind > linked {
			inForce[path] = r.Kind
		}
	}
	return arranged
}
