// Package pattern decides which paths a list of globs names.
//
// A pattern is absolute, starts with ~/ or is relative to a base. It may hold
// *, **, ?, [..] and {a,b}; a backslash makes the next character plain.
// Wildcards match names that start with a dot. A pattern that ends in a plain
// name, or in a slash, takes in everything below. One that starts with !
// excludes, wherever it stands in the list.
package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

const anyDepth = "**"

// A Set is a compiled list of patterns. It is safe for concurrent use.
type Set struct{ include, exclude []rule }

// A rule is one alternative of a pattern.
type rule struct {
	source string   // the pattern as written
	root   string   // its leading plain names; never read as a glob
	globs  []string // one for each name below root
	// tree, if not nil, matches the folders of which the rule takes in everything.
	tree []string
	// word is a name that every match has below root, or "".
	word string
}

// Compile reads patterns. base and userHome are absolute; userHome may be empty
// if no pattern needs it.
func Compile(patterns []string, base, userHome string) (*Set, error) {
	s, braces := &Set{}, new(expander)
	for _, source := range patterns {
		if err := s.add(source, base, userHome, braces); err != nil {
			return nil, fmt.Errorf("pattern %.200q: %w", source, err)
		}
	}
	return s, nil
}

func (s *Set) add(source, base, userHome string, braces *expander) error {
	if len(source) > maxPattern {
		return fmt.Errorf("it is over the limit of %d KiB", maxPattern>>10)
	}
	text, negated := strings.CutPrefix(source, "!")
	if !doublestar.ValidatePattern(text) {
		return errors.New(`a [ or { isn't matched, or a \ ends it; write \[ and \{ for the characters themselves`)
	}
	alternatives, err := braces.expand(text, nil)
	if err != nil {
		return err
	}
	for _, alternative := range alternatives {
		r, err := parse(alternative, base, userHome)
		if err != nil {
			return err
		}
		r.source = source
		if negated {
			s.exclude = append(s.exclude, r)
		} else {
			s.include = append(s.include, r)
		}
	}
	return nil
}

func parse(text, base, userHome string) (rule, error) {
	r := rule{root: base}
	switch {
	case text == "":
		return r, errors.New("it is empty")
	case text == "~" || strings.HasPrefix(text, "~/"):
		if userHome == "" {
			return r, errors.New("~ needs HOME to be set")
		}
		r.root, text = userHome, text[1:]
	case text[0] == '~':
		return r, errors.New("only ~/ is understood; write the folder in full, or ./~ for a name that starts with ~")
	case text[0] == '/':
		r.root = "/"
	}
	r.root = filepath.Clean(r.root)
	endsPlain := true
	for glob := range strings.SplitSeq(text, "/") {
		name, isPlain := plain(glob)
		switch {
		case isPlain && r.globs == nil:
			r.root = filepath.Join(r.root, name)
		case glob == "..":
			return r, errors.New(".. can't follow a wildcard")
		case !doublestar.ValidatePattern(glob):
			return r, errors.New("[..] can't hold a slash")
		case glob != "" && glob != ".":
			r.globs, endsPlain = append(r.globs, glob), isPlain
			r.word = cmp.Or(r.word, name)
		}
	}
	if !endsPlain && strings.HasSuffix(text, "/") {
		r.globs = append(r.globs, anyDepth)
	}
	if endsPlain {
		r.globs = append(r.globs, anyDepth)
		r.tree = r.globs
	} else if r.globs[len(r.globs)-1] == anyDepth {
		r.tree = r.globs
		r.globs = append(slices.Clip(r.globs), "*") // what is below, not the name itself
	}
	return r, nil
}

// Without returns s less the given absolute paths and all below them.
func (s *Set) Without(paths ...string) *Set {
	out := &Set{s.include, slices.Clone(s.exclude)}
	for _, path := range paths {
		all := []string{anyDepth}
		out.exclude = append(out.exclude, rule{root: filepath.Clean(path), globs: all, tree: all})
	}
	return out
}

// Less returns s less what other excludes.
func (s *Set) Less(other *Set) *Set {
	return &Set{s.include, slices.Concat(s.exclude, other.exclude)}
}

// Below returns the set of all that is below the absolute path dir and that s doesn't exclude.
func (s *Set) Below(dir string) *Set {
	return &Set{[]rule{{source: dir, root: filepath.Clean(dir), globs: []string{anyDepth}}}, s.exclude}
}

// Match reports whether a file at the absolute path is in the set. It reads
// nothing, so the file needn't exist, and symbolic links are not resolved.
func (s *Set) Match(path string) bool {
	path = filepath.Clean(path)
	return slices.ContainsFunc(s.include, func(r rule) bool { return r.matches(path) }) && !s.Excludes(path)
}

// Excludes reports whether an exclusion covers the clean, absolute path.
func (s *Set) Excludes(path string) bool {
	return slices.ContainsFunc(s.exclude, func(r rule) bool { return r.matches(path) })
}

// MayMatchBelow reports whether a file below the clean, absolute path dir could be in the set.
func (s *Set) MayMatchBelow(dir string) bool {
	return slices.ContainsFunc(s.include, func(r rule) bool {
		names, ok := r.below(dir)
		if !ok { // dir may lie on the way to the rule's root
			_, leads := rule{root: dir}.rest(r.root)
			return leads
		}
		ok, _ = r.leadsOn(names)
		return ok
	}) && !s.excludesTree(dir)
}

// Outside returns the first pattern that doesn't start at or below the absolute path dir.
func (s *Set) Outside(dir string) (source string, found bool) {
	for _, r := range slices.Concat(s.include, s.exclude) {
		if !fspath.Inside(r.root, dir) {
			return r.source, true
		}
	}
	return "", false
}

// excludesTree reports whether nothing below dir can be in the set.
func (s *Set) excludesTree(dir string) bool {
	return slices.ContainsFunc(s.exclude, func(r rule) bool {
		return r.tree != nil && r.matchesWith(r.tree, dir)
	})
}

func (r rule) matches(path string) bool { return r.matchesWith(r.globs, path) }

func (r rule) matchesWith(globs []string, path string) bool {
	if rest, ok := r.rest(path); !ok || !strings.Contains(rest, r.word) {
		return false
	}
	names, _ := r.below(path)
	return match(globs, names)
}

// below returns the names that lead from the rule's root to a clean path.
func (r rule) below(path string) (names []string, ok bool) {
	rest, ok := r.rest(path)
	if rest == "" {
		return nil, ok
	}
	return strings.Split(rest, "/"), true
}

// rest returns a clean path from the rule's root on. It runs for every rule and
// file of a search, where [fspath.Rel] would spend a third of the time cleaning both again.
func (r rule) rest(path string) (rest string, ok bool) {
	if path == r.root {
		return "", true
	}
	rest, ok = strings.CutPrefix(path, strings.TrimSuffix(r.root, "/"))
	if !ok || !strings.HasPrefix(rest, "/") {
		return "", false
	}
	return rest[1:], true
}

// match goes back only to the latest **, so many of them cost no more than one.
func match(globs, names []string) bool {
	g, n, retryG, retryN := 0, 0, -1, 0
	for n < len(names) {
		switch {
		case g < len(globs) && globs[g] == anyDepth:
			g++
			retryG, retryN = g, n
		case g < len(globs) && doublestar.MatchUnvalidated(globs[g], names[n]):
			g, n = g+1, n+1
		case retryG < 0:
			return false
		default:
			retryN++
			g, n = retryG, retryN
		}
	}
	return !slices.ContainsFunc(globs[g:], func(glob string) bool { return glob != anyDepth })
}
