package policy

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
)

// maxEdits bounds [Decision.Edits].
const maxEdits = 100

// A guard judges the effects of one call. What it learns of the disk lasts only as long.
type guard struct {
	*Policy
	cwd   string
	files *shell.View

	statePlaces, secretPlaces []shell.Place
	host                      *zone
	repos                     map[string]*zone
	known                     registryIndex

	// edits are the repositories' policy files that the call would change.
	edits []RepoFile
}

func (p *Policy) newGuard(cwd string) *guard {
	g := &guard{Policy: p, cwd: cwd, files: shell.NewView(), repos: map[string]*zone{}}
	for _, path := range p.state {
		place := g.files.Resolve(path, true)
		g.statePlaces = append(g.statePlaces, place)
		if slices.Contains(p.secrets, path) {
			g.secretPlaces = append(g.secretPlaces, place)
		}
	}
	return g
}

func (g *guard) judge(e shell.Effect) Decision {
	place := g.files.Resolve(e.Path, e.Op.Follows())
	if e.Op == shell.Read {
		return g.read(e, place)
	}
	if d := g.object(e.Op, place, g.protects(e.Op, place)); d.Deny {
		return d
	}
	if e.Below != nil && place.Kind == shell.Folder {
		for path, why := range g.below(place.Real) {
			if !picked(e, place.Real, path) {
				continue
			}
			if d := g.object(e.Op, shell.Place{Real: path}, why); d.Deny {
				return d
			}
		}
	}
	return Decision{}
}

// object refuses a change to a protected place. One that a person could allow is only noted, so that the rest of the call is judged too.
func (g *guard) object(op shell.Op, place shell.Place, why protection) Decision {
	if why == "" {
		return Decision{}
	}
	top := g.files.Repository(filepath.Dir(place.Real))
	if why != reviewed || top == "" {
		return refusal(op, place.Real, why)
	}
	file := RepoFile{Path: place.Real, Top: top, Removed: op == shell.Remove}
	for _, name := range append(slices.Clip(place.Names), place.Real) {
		rel, _ := fspath.Rel(name, top)
		if repopolicy.IsPersonal(name) {
			return refusal(op, place.Real, personal)
		}
		file.Kind = max(file.Kind, repopolicy.KindOf(cmp.Or(rel, name)))
	}
	if len(g.edits) == maxEdits || strings.Contains(place.Real, shell.Unknown) {
		return refusal(op, place.Real, why)
	}
	if !slices.Contains(g.edits, file) {
		g.edits = append(g.edits, file)
	}
	return Decision{}
}

func picked(e shell.Effect, root, path string) bool {
	rel, _ := fspath.Rel(path, root)
	return e.Below(rel)
}

func (g *guard) read(e shell.Effect, place shell.Place) Decision {
	if holds(g.secretPlaces, place) || g.hardLinked(g.secretPlaces, place) {
		return refusal(e.Op, place.Real, secret)
	}
	if e.Below != nil && place.Kind == shell.Folder {
		reached := func(path string) bool { return picked(e, place.Real, path) }
		for _, s := range g.secretPlaces {
			if fspath.Inside(s.Real, place.Real) && slices.ContainsFunc(g.contents(s), reached) {
				return refusal(e.Op, s.Real, secret)
			}
		}
	}
	return Decision{}
}

// holds reports whether one of places is, or is above, the target.
func holds(places []shell.Place, target shell.Place) bool {
	return slices.ContainsFunc(places, func(p shell.Place) bool { return fspath.Inside(target.Real, p.Real) })
}

// contents lists the files at or below a place.
func (g *guard) contents(p shell.Place) []string {
	if p.Kind == shell.File {
		return []string{p.Real}
	}
	return g.files.Files(p.Real, shell.Everything)
}

// protects says why the file or link at a place can't be changed, or returns "".
func (g *guard) protects(op shell.Op, place shell.Place) protection {
	switch {
	case op == shell.MakeFolder && place.Kind == shell.Folder:
		return ""
	case holds(g.statePlaces, place), op.Follows() && g.hardLinked(g.statePlaces, place),
		slices.ContainsFunc(g.statePlaces, func(p shell.Place) bool { return slices.Contains(p.Links, place.Real) }):
		return ownState
	case place.Kind == shell.Folder, op == shell.MakeFolder:
		return ""
	case place.Kind == shell.Missing && op == shell.Edit && !strings.Contains(place.Real, shell.Unknown):
		return "" // nothing to edit
	case place.Kind == shell.Missing && op == shell.Remove && strings.ContainsAny(place.Real, "*?["):
		return "" // a glob that matched nothing
	case g.isRegistered(op, place):
		return registered
	case g.hostZone().covers(place):
		return patterned
	}
	for _, name := range place.Names {
		if z := g.repoZone(filepath.Dir(name)); z.covers(place) || g.linkedFrom(z, op, place) {
			return reviewed
		}
	}
	return ""
}

// below yields what is protected below a real folder.
func (g *guard) below(dir string) iter.Seq2[string, protection] {
	return func(yield func(string, protection) bool) {
		for _, p := range g.statePlaces {
			for _, path := range append(slices.Clip(p.Links), p.Real) {
				if fspath.Inside(path, dir) && p.Kind != shell.Missing && !yield(path, ownState) {
					return
				}
			}
		}
		for _, path := range g.registeredBelow(dir) {
			if !yield(path, registered) {
				return
			}
		}
		// A scratch clone may be deleted whole; the repository that the agent works in may not.
		repo, here := g.repoZone(dir), g.files.Resolve(g.cwd, true).Real
		if repo != nil && repo.top == dir && !fspath.Inside(here, dir) {
			repo = nil
		}
		zones := []*zone{g.hostZone(), repo}
		if own := g.repoZone(here); own != nil && own != repo && fspath.Inside(own.top, dir) {
			zones = append(zones, own)
		}
		for _, z := range zones {
			for _, path := range g.matchesBelow(z, dir) {
				if !yield(path, z.why) {
					return
				}
			}
		}
	}
}

// protected lists the protected files at or below a real path.
func (g *guard) protected(path string) (paths []string) {
	place := g.files.Resolve(path, true)
	if g.protects(shell.Edit, place) != "" {
		return g.contents(place)
	}
	if place.Kind == shell.Folder {
		for path, why := range g.below(place.Real) {
			paths = append(paths, path)
			if why == ownState {
				paths = append(paths, g.files.Files(path, shell.Everything)...)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// hostZone returns the paths that the registry's patterns reserve, or nil.
func (g *guard) hostZone() *zone {
	if g.host == nil && g.set != nil {
		g.host = g.newZone(g.set, g.patterns, g.home.Dir, patterned)
	}
	return g.host
}

// repoZone returns the policy files of the repository that holds dir, or nil.
func (g *guard) repoZone(dir string) *zone {
	top := g.files.Repository(dir)
	if top == "" {
		return nil
	}
	if g.repos[top] == nil {
		set, err := repopolicy.Compile(g.repoPaths, top, g.userHome)
		if err != nil {
			panic(err) // New has compiled them, and the base plays no part in that
		}
		g.repos[top] = g.newZone(set, set.Written(), top, reviewed)
	}
	return g.repos[top]
}
