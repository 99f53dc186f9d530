// Package redact removes secrets from text and JSON before they are logged or signed.
//
// A secret is known by its shape (a provider's prefix, a JWT, a PEM private
// key) or by its place (after a secret-like name or flag, in a URL's user
// part). One with neither, such as a bare password in a sentence, is not found.
//
// Vendors' shapes come from betterleaks' rule set; see rule.go. Every audit event
// passes through here and a hook is a new process each time, so a rule is compiled
// only where its keyword stands, and the other scanners are written out.
package redact

import "strings"

// Marker stands where a secret was.
const Marker = "[redacted]"

// maxRounds keeps String linear. Ordinary text settles in two.
const maxRounds = 6

// String returns s with each secret replaced by [Marker] and the text around it
// unchanged. Redacting the result again changes nothing.
func String(s string) string {
	// Taking one secret out can change how its neighbours read, so go on until nothing does.
	for range maxRounds {
		next := byPlace(byShape(s))
		if next == s {
			return s
		}
		s = next
	}
	return Marker
}

// A span is the bytes [from, to) of a text. The zero span is "nothing found".
type span struct{ from, to int }

func (s span) found() bool { return s.to > s.from }

// An editor copies text with spans hidden, and allocates only if there is one.
type editor struct {
	text string
	done int
	out  strings.Builder
}

// hide takes spans in order, and none that overlap.
func (e *editor) hide(s span) {
	e.out.WriteString(e.text[e.done:s.from])
	e.out.WriteString(Marker)
	e.done = s.to
}

func (e *editor) result() string {
	if e.done == 0 {
		return e.text
	}
	e.out.WriteString(e.text[e.done:])
	return e.out.String()
}
