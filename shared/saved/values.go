package saved

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const space = " \t\r\n"

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// Values splits a stream into its top-level JSON values. It judges only their
// syntax; duplicate members and bad UTF-8 are left for the caller to name.
type Values struct {
	dec     *jsontext.Decoder
	source  *meter
	started bool
}

// NewValues reads values of at most limit bytes each from the [Text] of r.
func NewValues(r io.Reader, limit int) *Values {
	source := &meter{r: bufio.NewReader(Text(r)), limit: limit, line: 1}
	return &Values{dec: jsontext.NewDecoder(source, lenient...), source: source}
}

// Next returns the next value, which the caller may keep, and the line on
// which it starts. The error is io.EOF after the last, and a [Mistake] or
// [ErrEncoding] where text of another kind stands in a value's place.
func (v *Values) Next() (value []byte, line int, err error) {
	value, err = v.dec.ReadValue()
	for isSyntax(err) && v.skipMarks() {
		value, err = v.dec.ReadValue()
	}
	unread, first := v.dec.UnreadBuffer(), !v.started
	v.started = true
	if err != nil {
		unread = bytes.TrimLeft(unread, space)
	}
	line = v.source.line - newlines(unread) - newlines(value)
	// "404 page not found" starts with a value.
	if isSyntax(err) || first && err == nil && value[0] != '{' && value[0] != '[' {
		if mistake := otherText(slices.Concat(head(value), head(unread), v.source.peek())); mistake != nil {
			return nil, line, mistake
		}
	}
	if err != nil {
		return nil, line, err
	}
	v.source.pending = len(unread)
	switch {
	case len(value) > v.source.limit:
		return nil, line, OverLimit(v.source.limit)
	case len(value) > 1<<20: // the caller gets the decoder's buffer, and no copy
		v.restart(unread)
		return value, line, nil
	}
	return bytes.Clone(value), line, nil
}

func isSyntax(err error) bool {
	_, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok
}

// skipMarks passes the byte-order marks that joining files leaves between two
// values. Within a value, U+FEFF is content.
func (v *Values) skipMarks() bool {
	rest := bytes.TrimLeft(v.dec.UnreadBuffer(), space)
	if len(rest) > 0 && strings.HasPrefix(mark, string(rest)) {
		more, _ := io.ReadAll(io.LimitReader(v.source, int64(len(mark)-len(rest)))) // the syntax error stands
		rest = slices.Concat(rest, more)
	}
	if !bytes.HasPrefix(rest, []byte(mark)) {
		return false
	}
	v.restart(bytes.TrimLeft(rest, space+mark))
	return true
}

// restart gives rest, which the decoder has read, to a new one.
func (v *Values) restart(rest []byte) {
	m := v.source
	m.held, m.line, m.pending = slices.Concat(rest, m.held), m.line-newlines(rest), m.pending-len(rest)
	v.dec = jsontext.NewDecoder(m, lenient...)
}

func newlines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// meter counts lines, and stops the decoder from buffering one endless value.
type meter struct {
	held                 []byte // comes before r
	r                    *bufio.Reader
	limit, pending, line int
}

func (m *meter) Read(p []byte) (n int, err error) {
	if m.pending > m.limit {
		return 0, OverLimit(m.limit)
	}
	n = copy(p, m.held)
	if n == 0 {
		n, err = m.r.Read(p)
	} else {
		m.held = m.held[n:]
	}
	m.pending += n
	m.line += newlines(p[:n])
	return n, err
}

// peek returns what has arrived and wasn't read yet. It doesn't wait for more.
func (m *meter) peek() []byte {
	buffered, _ := m.r.Peek(m.r.Buffered())
	return slices.Concat(m.held, buffered)
}
