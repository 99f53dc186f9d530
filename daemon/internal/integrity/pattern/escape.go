package pattern

import "strings"

// Escape returns the pattern that matches just path.
func Escape(path string) string {
	var b strings.Builder
	for _, c := range []byte(path) {
		if strings.IndexByte(`\*?[]{},`, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	return b.String()
}

// Unescape undoes [Escape].
func Unescape(source string) string {
	var b strings.Builder
	for i := 0; i < len(source); i++ {
		if source[i] == '\\' && i+1 < len(source) {
			i++
		}
		b.WriteByte(source[i])
	}
	return b.String()
}
