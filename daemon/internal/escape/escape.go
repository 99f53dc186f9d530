// Package escape makes other people's text safe to print: it can't move the
// cursor, recolour the screen, reorder a line, hide part of one, or give a
// command to the runner of GitHub Actions.
package escape

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns s on one line, with control, bidirectional and invisible
// characters and invalid bytes written as Go escapes.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if harmful(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	// The runner obeys ##[command] anywhere, and ::command:: at a line's start.
	line := strings.ReplaceAll(b.String(), "##[", `##\x5b`)
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		return strings.Replace(line, ":", `\x3a`, 1)
	}
	return line
}

// Indented is [Line] for text of several lines. Each after the first starts
// with indent, so that it can't pass for a line of the program's own.
func Indented(s, indent string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// Markdown is [Line] for a paragraph or a table's cell in GitHub's Markdown, where s makes no markup, link or mention.
func Markdown(s string) string {
	var b strings.Builder
	for _, r := range Line(s) {
		switch {
		case strings.ContainsRune("&<>|", r): // a table is split into cells before backslashes are read
			fmt.Fprintf(&b, "&#%d;", r)
		case strings.ContainsRune("\\`*_[]~#$", r):
			b.WriteString(`\` + string(r))
		case r == '@': // mentions are found after escapes are read
			b.WriteString("@<!---->")
		default:
			b.WriteRune(r)
		}
	}
	return strings.NewReplacer("://", `\://`, "www.", `www\.`).Replace(b.String())
}

// JSON returns the same JSON value with harmful characters as \u escapes.
// Valid JSON holds those below U+0020 only as white space.
func JSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r >= ' ' && harmful(r) {
			for _, unit := range utf16.AppendRune(nil, r) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return bytes.ReplaceAll(out, []byte("##["), []byte(`##\u005b`))
}

func harmful(r rune) bool {
	// Emoji, Persian and Indic scripts are spelled with the two joiners.
	if r >= ' ' && r <= '~' || r == '\u200c' || r == '\u200d' {
		return false
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Count writes "1 record" or "2 records".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
