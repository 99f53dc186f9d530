package record

import (
	"strings"
	"unicode/utf8"
)

// Ellipsis ends text that [Shorten] has cut.
const Ellipsis = "…"

// Clip cuts s to at most limit bytes, on a rune boundary.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Shorten is [Clip] for text that a person reads: what it cuts ends in an ellipsis, within the limit.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return Clip(s, max(0, limit-len(Ellipsis))) + Ellipsis
}

// SameName reports whether two names of a repository, or URLs of a pull request, name
// the same one. As on GitHub, neither the case of ASCII letters nor a last slash counts.
func SameName(a, b string) bool {
	a, b = strings.TrimRight(a, "/"), strings.TrimRight(b, "/")
	// The lengths keep out letters, such as the Kelvin sign, that fold to ASCII.
	return len(a) == len(b) && strings.EqualFold(a, b)
}
