package shell

import (
	"path/filepath"
	"strings"
)

// A stream is text on its way between commands. It is worked out only when
// something depends on it, so `find / | less` costs nothing.
type stream struct {
	parts []func() string
	ready string
}

func (f frame) print(text func() string) {
	if f.out != nil {
		f.out.parts = append(f.out.parts, text)
	}
}

func (f frame) println(text string) { f.print(func() string { return text + "\n" }) }

func (f frame) printLines(lines func() []string) {
	f.print(func() string { return strings.Join(append(lines(), ""), "\n") })
}

func (a *analysis) text(s *stream) string {
	if s == nil {
		return Unknown
	}
	parts, texts := s.parts, []string{s.ready}
	s.parts = nil // a file may be fed from itself
	for _, part := range parts {
		texts = append(texts, part())
		a.spend(1, len(texts[len(texts)-1]))
	}
	s.ready = strings.Join(texts, "")
	if len(s.ready) > maxText {
		s.ready = Unknown
	}
	a.spend(0, 4*len(s.ready))
	return s.ready
}

// open returns what a file holds, as the script wrote it or else as it is on disk. No name, or "-", is the input.
func (f frame) open(name string) *stream {
	if name == "" || name == "-" {
		return f.in
	}
	path := filepath.Clean(f.abs(name))
	if s := f.written[path]; s != nil {
		return s
	}
	return &stream{parts: []func() string{func() string { return f.Files.Content(path) }}}
}

// lines splits text at newlines and NULs, and drops what is empty.
func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == 0 })
}
