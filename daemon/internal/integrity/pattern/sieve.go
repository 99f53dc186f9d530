package pattern

import (
	"path/filepath"
	"slices"
	"strings"
)

// Sieve returns a quick test for the names in the clean, absolute path dir. No file
// whose name fails it is in the set, which spares a search nearly every [Set.Match].
func (s *Set) Sieve(dir string) func(name string) bool {
	var words []string
	for i := range s.include {
		r := &s.include[i]
		rest, inside := r.rest(dir)
		switch {
		case !inside:
			// Only the root itself can be both in dir and in the rule.
			if parent, name := filepath.Split(r.root); parent[:max(1, len(parent)-1)] == dir {
				words = append(words, name)
			}
		case r.word == "" || hasName(rest, r.word):
			return func(string) bool { return true }
		case !slices.Contains(words, r.word):
			words = append(words, r.word)
		}
	}
	return func(name string) bool { return slices.Contains(words, name) }
}

// hasName reports whether name is one of those in a relative path.
func hasName(path, name string) bool {
	return strings.Contains(path, name) && slices.Contains(strings.Split(path, "/"), name)
}
