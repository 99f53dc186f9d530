package redact

import "strings"

func isLower(c byte) bool  { return c-'a' < 26 }
func isUpper(c byte) bool  { return c-'A' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isHex(c byte) bool    { return isDigit(c) || (c|0x20)-'a' < 6 }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }

// isSpace includes control characters, and so the zero that [at] gives past the end.
func isSpace(c byte) bool { return c <= ' ' }

func isBase64(c byte) bool    { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isBase64URL(c byte) bool { return isAlnum(c) || c == '_' || c == '-' }
func isName(c byte) bool      { return isBase64URL(c) || c == '.' }

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

// at is s[i], or zero outside s.
func at(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

// skip returns the first index from i whose byte is not in the class.
func skip(s string, i int, class func(byte) bool) int {
	for i < len(s) && class(s[i]) {
		i++
	}
	return i
}

func all(s string, class func(byte) bool) bool { return skip(s, 0, class) == len(s) }

func some(s string, class func(byte) bool) bool {
	return !all(s, func(c byte) bool { return !class(c) })
}

// listed reports whether word, in any case, is among the space-separated words of list.
func listed(word, list string) bool {
	for entry := range strings.SplitSeq(list, " ") {
		if len(entry) == len(word) && strings.EqualFold(entry, word) {
			return true
		}
	}
	return false
}
