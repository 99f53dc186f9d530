// Package saved reads files as people save them: with a byte-order mark, as
// UTF-16, with CRLF or blank lines, pretty-printed or one value a line. It
// bounds what it reads, and names a saved HTTP error, or one of our own files
// that was given in the wrong place.
//
// It is not for bytes under a hash, such as policy files and audit lines.
package saved

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const mark = "\ufeff"

// ErrEncoding reports text that is not all in one encoding.
var ErrEncoding = errors.New("it is neither UTF-8 nor UTF-16 with a byte-order mark throughout, " +
	"as when Windows PowerShell's >> adds to another program's file; save it again as UTF-8")

// Text returns r as UTF-8 with no byte-order mark.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, &lossless{Transformer: unicode.BOMOverride(transform.Nop)})
}

// ReadAll returns the [Text] of r, which may hold at most limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(Text(r), int64(limit)+1))
	if len(text) > limit {
		return nil, OverLimit(limit)
	}
	return bytes.TrimLeft(text, mark), err
}

// lossless refuses half a surrogate pair in UTF-16. The decoder writes U+FFFD
// for one, so two different files would have the same hash.
type lossless struct {
	transform.Transformer
	start string
}

// replacements holds U+FFFD in the byte order of each UTF-16 mark.
var replacements = map[string]string{"\xff\xfe": "\xfd\xff", "\xfe\xff": "\xff\xfd"}

func (l *lossless) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = l.Transformer.Transform(dst, src, atEOF)
	if l.start == "" {
		l.start = string(src[:min(nSrc, 2)])
	}
	replacement, isUTF16 := replacements[l.start]
	if !isUTF16 {
		return nDst, nSrc, err
	}
	added := bytes.Count(dst[:nDst], []byte("\ufffd"))
	for unit := range slices.Chunk(src[:nSrc], 2) {
		if string(unit) == replacement {
			added--
		}
	}
	if added > 0 {
		return 0, 0, ErrEncoding
	}
	return nDst, nSrc, err
}
