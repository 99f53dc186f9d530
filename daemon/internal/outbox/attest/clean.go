package attest

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// clean makes a string valid UTF-8, free of secrets and within its limit, as far as its form allows.
func clean(m *record.Member, s string) string {
	limit := cmp.Or(m.Max, record.MaxName)
	switch m.Form {
	case record.FormText:
		return safeText(s, limit)
	case record.FormRepo:
		return safeText(record.RepoName(s), limit)
	case record.FormURL:
		return safeText(withoutUser(s), limit)
	case record.FormPath:
		return record.Shorten(escapePath(s), cmp.Or(m.Max, math.MaxInt))
	case record.FormKey:
		// Redacting or cutting could give two jobs one key, and the second would be refused.
		if safeText(s, limit) != s {
			return canon.Digest([]byte(s))
		}
	}
	return s
}

func withoutUser(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return address
	}
	u.User = nil
	return u.String()
}

// safeText cuts last, because half a secret is no longer recognised as one.
func safeText(text string, limit int) string {
	return record.Shorten(redact.String(escapeText(text)), limit)
}

func escapeText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02x`, text[0])
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}

// escapePath quotes a path that isn't UTF-8, and one that could be taken for
// such a quoted path, so that two paths never read the same.
func escapePath(path string) string {
	if utf8.ValidString(path) && !strings.HasPrefix(path, `"`) {
		return path
	}
	return strconv.Quote(path)
}
