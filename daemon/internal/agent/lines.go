package agent

import (
	"bufio"
	"errors"
	"io"
)

// maxString is the longest string that is kept of a transcript's line. Ids and names are far shorter.
const maxString = 2 << 10

// A lineReader reads lines of JSON in bounded memory, by emptying their long strings.
type lineReader struct {
	in *bufio.Reader
	// offset is that of the next byte in the file.
	offset int64
	text   []byte
}

func (f transcriptFile) linesFrom(offset int64) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(io.NewSectionReader(f, offset, f.size-offset), 64<<10), offset: offset}
}

// next returns a line, cut short if it is still longer than maxObject, and the offset past its last byte that isn't white space.
// The error is [io.EOF] if no newline ends it. It gives up at the offset limit.
func (r *lineReader) next(limit int64) (text []byte, end int64, err error) {
	text = r.text[:0]
	opened, length, escaped := -1, 0, false // of the string that it is in
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		if r.offset > limit {
			return nil, 0, errTooLong
		}
		var chunk []byte
		chunk, err = r.in.ReadSlice('\n')
		for i, c := range chunk {
			if c > ' ' {
				end = r.offset + int64(i) + 1
			}
			switch {
			case opened < 0 && c == '"':
				opened, length = len(text)+1, 0
			case opened < 0:
			case c == '"' && !escaped:
				if length > maxString {
					text = text[:min(opened, len(text))]
				}
				opened = -1
			default:
				escaped = c == '\\' && !escaped
				length++
				if length > maxString {
					continue
				}
			}
			if len(text) < maxObject {
				text = append(text, c)
			}
		}
		r.offset += int64(len(chunk))
	}
	r.text = text
	return text, end, err
}

var errTooLong = errors.New("it is too long")
