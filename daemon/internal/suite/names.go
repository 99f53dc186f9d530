package suite

import (
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// names matches paths at any depth. A pattern names the end of a path or, with a last slash, a folder on it.
// It may have * and any number of {a,b}. Case is ignored, as some file systems do, unless the pattern has a capital.
type names struct {
	lists []string
	// The rest is made from those at the first match, since every hook call starts this program.
	parsed  sync.Once
	plain   map[string]bool
	globbed []namePattern
}

type namePattern struct {
	parts         []string
	folder, exact bool
}

func newNames(lists ...string) *names { return &names{lists: lists} }

func (n *names) parse() {
	n.plain = map[string]bool{}
	for text := range wordSet(n.lists...) {
		exact := text != strings.ToLower(text)
		trimmed, folder := strings.CutSuffix(text, "/")
		if exact || strings.ContainsAny(trimmed, "*/") {
			n.globbed = append(n.globbed, namePattern{strings.Split(trimmed, "/"), folder, exact})
		} else {
			n.plain[text] = true
		}
	}
}

// An expression is compiled when it is first needed, for the same reason.
type expression = func() *regexp.Regexp

func lazily(source string) expression {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// wordSet returns the words of some lists, with their braces expanded.
func wordSet(lists ...string) map[string]bool {
	set := map[string]bool{}
	for words := strings.Fields(strings.Join(lists, " ")); len(words) > 0; words = words[1:] {
		before, rest, braced := strings.Cut(words[0], "{")
		if !braced {
			set[before] = true
			continue
		}
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			words = append(words, before+choice+after)
		}
	}
	return set
}

func (n *names) match(name string) bool {
	n.parsed.Do(n.parse)
	written, lower := strings.Split(name, "/"), strings.Split(strings.ToLower(name), "/")
	last := len(lower) - 1
	for i, part := range lower {
		if i < last && n.plain[part+"/"] || i == last && n.plain[part] {
			return true
		}
	}
	for _, p := range n.globbed {
		parts := lower
		if p.exact {
			parts = written
		}
		if !p.folder && p.ends(parts) {
			return true
		}
		for end := 1; p.folder && end <= last; end++ {
			if p.ends(parts[:end]) {
				return true
			}
		}
	}
	return false
}

func (p namePattern) ends(parts []string) bool {
	start := len(parts) - len(p.parts)
	if start < 0 {
		return false
	}
	for i, glob := range p.parts {
		// The ends rule out nearly every name, at a fraction of what Match costs.
		before, _, _ := strings.Cut(glob, "*")
		after := glob[strings.LastIndexByte(glob, '*')+1:]
		if part := parts[start+i]; !strings.HasPrefix(part, before) || !strings.HasSuffix(part, after) {
			return false
		}
		if ok, _ := path.Match(glob, parts[start+i]); !ok {
			return false
		}
	}
	return true
}

// hasWord reports whether one of the words that make up a path is in a set.
func hasWord(name string, set map[string]bool) bool {
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if set[word] {
			return true
		}
	}
	return false
}
