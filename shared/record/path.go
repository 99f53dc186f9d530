package record

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// QuotePath returns a path as records have it. It quotes one that isn't UTF-8, and one that
// could be taken for such a quoted path, so that two paths never read the same.
func QuotePath(path string) string {
	if utf8.ValidString(path) && !strings.HasPrefix(path, `"`) {
		return path
	}
	return strconv.Quote(path)
}

// UnquotePath undoes [QuotePath].
func UnquotePath(path string) string {
	if plain, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return plain
	}
	return path
}
