package policy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
)

// A zone is a set of patterns, and the links by which its folders lie elsewhere.
type zone struct {
	set     matcher
	top     string
	why     protection
	detours []detour
	near    map[string][]string // by folder: the files in it that match
}

type matcher interface {
	Match(path string) bool
	MayMatchBelow(dir string) bool
}

type detour struct {
	written string // as a pattern has it
	shell.Place
}

func (g *guard) newZone(set matcher, patterns []string, top string, why protection) *zone {
	z := &zone{set: set, top: top, why: why, near: map[string][]string{}}
	for _, text := range patterns {
		if strings.HasPrefix(text, "!") {
			continue
		}
		root, _ := doublestar.SplitPattern(text + "/*")
		if rest, ok := strings.CutPrefix(root+"/", "~/"); ok {
			root = filepath.Join(g.userHome, rest)
		} else if !filepath.IsAbs(root) {
			root = filepath.Join(top, root)
		}
		if place := g.files.Resolve(root, true); len(place.Links) > 0 {
			z.detours = append(z.detours, detour{root, place})
		}
	}
	return z
}

// spellings returns the names by which the patterns may know a real path.
func (z *zone) spellings(path string) []string {
	names := []string{path}
	for _, d := range z.detours {
		if fspath.Inside(path, d.Real) {
			names = append(names, filepath.Join(d.written, path[len(d.Real):]))
		}
	}
	return names
}

// covers reports whether a file at the place is in the zone, which may be nil.
func (z *zone) covers(place shell.Place) bool {
	return z != nil && (slices.ContainsFunc(place.Names, z.set.Match) || slices.ContainsFunc(z.spellings(place.Real), z.set.Match) ||
		slices.ContainsFunc(z.detours, func(d detour) bool { return slices.Contains(d.Links, place.Real) }))
}

// matchesBelow lists the zone's files that exist below a real folder.
func (g *guard) matchesBelow(z *zone, dir string) []string {
	if z == nil {
		return nil
	}
	leadsOn := func(path string) bool {
		return slices.ContainsFunc(z.spellings(path), z.set.MayMatchBelow) ||
			slices.ContainsFunc(z.detours, func(d detour) bool { return fspath.Inside(d.Real, path) })
	}
	return slices.DeleteFunc(g.files.Files(dir, leadsOn), func(path string) bool { return !z.covers(shell.Place{Real: path}) })
}

// linkedFrom reports whether a file of the zone, in a folder on the way to the
// place, is a link to it. Searching the whole repository would slow every call.
func (g *guard) linkedFrom(z *zone, op shell.Op, place shell.Place) bool {
	if z == nil {
		return false
	}
	for dir := filepath.Dir(place.Real); fspath.Inside(dir, z.top); dir = filepath.Dir(dir) {
		matches, seen := z.near[dir]
		if !seen {
			entries, _ := g.files.ReadDir(dir)
			for _, e := range entries {
				if path := dir + "/" + e.Name(); e.Type() != fs.ModeDir && z.set.Match(path) {
					matches = append(matches, path)
				}
			}
			z.near[dir] = matches
		}
		shared := op.Follows() && len(matches) > 0 && hasOtherNames(place)
		for _, path := range matches {
			if real := g.files.Resolve(path, true).Real; real == place.Real || shared && sameFile(real, place.Real) {
				return true
			}
		}
	}
	return false
}
