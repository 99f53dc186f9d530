// Package saved reads files as people save them: with a byte-order mark, as
// UTF-16, with CRLF or blank lines, pretty-printed or one value a line.
//
// It is not for bytes under a hash, such as policy files and audit lines.
package saved

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns r as UTF-8 with no byte-order mark.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ErrTooLarge reports input past the limit that the caller set.
var ErrTooLarge = errors.New("too large")

// ReadAll returns the [Text] of r, which may hold at most limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(Text(r), int64(limit)+1))
	if len(text) > limit {
		return nil, overLimit(limit)
	}
	return text, err
}

func overLimit(limit int) error {
	return fmt.Errorf("%w: the limit is %d KiB", ErrTooLarge, limit>>10)
}

// Values splits a stream into its top-level JSON values. It judges only their
// syntax; duplicate members and bad UTF-8 are left for the caller to name.
type Values struct {
	dec    *jsontext.Decoder
	source *meter
}

// NewValues reads values of at most limit bytes each from the [Text] of r.
func NewValues(r io.Reader, limit int) *Values {
	source := &meter{r: Text(r), limit: limit, line: 1}
	return &Values{jsontext.NewDecoder(source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), source}
}

// Next returns the next value, which the caller may keep, and the line on
// which it starts. The error is io.EOF after the last.
func (v *Values) Next() (value []byte, line int, err error) {
	value, err = v.dec.ReadValue()
	if err != nil {
		unread := v.dec.UnreadBuffer()
		return nil, v.source.line - newlines(bytes.TrimLeft(unread, " \t\r\n")), err
	}
	unread := v.dec.UnreadBuffer()
	v.source.pending = len(unread)
	line = v.source.line - newlines(unread) - newlines(value)
	if len(value) > v.source.limit {
		return nil, line, overLimit(v.source.limit)
	}
	return bytes.Clone(value), line, nil
}

func newlines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// meter counts lines, and stops the decoder from buffering one endless value.
type meter struct {
	r                    io.Reader
	limit, pending, line int
}

func (m *meter) Read(p []byte) (n int, err error) {
	if m.pending > m.limit {
		return 0, overLimit(m.limit)
	}
	n, err = m.r.Read(p)
	m.pending += n
	m.line += newlines(p[:n])
	return n, err
}
