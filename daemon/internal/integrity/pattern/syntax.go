package pattern

import (
	"fmt"
	"strings"
)

const (
	maxPattern      = 4 << 10
	maxAlternatives = 4096
	// maxExpansion bounds the text that the braces of all of a set's patterns give.
	maxExpansion = 4 << 20
)

// An expander counts the bytes that it has made.
type expander int

// expand appends the alternatives of a valid pattern to out. With braces gone,
// each has a root of its own, so a walk opens only the folders that it names.
func (e *expander) expand(text string, out []string) (_ []string, err error) {
	var cuts []int // the first {, and its commas
	depth, inClass := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			depth++
			if depth == 1 {
				cuts = append(cuts, i)
			}
		case c == ',' && depth == 1:
			cuts = append(cuts, i)
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			cuts = append(cuts, i)
			for k := 1; k < len(cuts) && err == nil; k++ {
				*e += expander(64 + len(text))
				if *e > maxExpansion {
					return nil, fmt.Errorf("the patterns' braces expand to over %d MiB; use wildcards", maxExpansion>>20)
				}
				out, err = e.expand(text[:cuts[0]]+text[cuts[k-1]+1:cuts[k]]+text[i+1:], out)
			}
			return out, err
		}
	}
	if len(out) == maxAlternatives {
		return nil, fmt.Errorf("its braces give more than %d alternatives; use a wildcard", maxAlternatives)
	}
	return append(out, text), nil
}

// plain returns the one name that glob matches, if it has no wildcard.
func plain(glob string) (name string, ok bool) {
	var b strings.Builder
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '*', '?', '[':
			return "", false
		case '\\':
			i++
			if i == len(glob) {
				return "", false
			}
		}
		b.WriteByte(glob[i])
	}
	return b.String(), true
}
