package api

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/wire"
)

// An entry is one attestation of an NDJSON body, and the line on which it starts.
type entry struct {
	line int
	text []byte
}

// splitBatch takes each JSON value whole, however many lines it has, and
// anything else apart from it, so that a bad entry holds up no other.
func splitBatch(body []byte) ([]entry, error) {
	var entries []entry
	// What a broken value swallowed is not scanned again, which keeps this linear.
	scanned := 0
	for start, line := 0, 1; start < len(body); {
		end := lineEnd(body, start)
		if first := bytes.TrimSpace(body[start:end]); len(first) > 0 {
			if len(entries) == wire.MaxBatch {
				return nil, tooLarge("the body has more than %d attestations; split it", wire.MaxBatch)
			}
			whole := false
			if start >= scanned {
				dec := jsontext.NewDecoder(bytes.NewBuffer(body[start:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
				whole = dec.SkipValue() == nil
				scanned = start + int(dec.InputOffset())
			}
			if whole {
				end = lineEnd(body, scanned)
			}
			// A broken pretty-printed value lasts until the next one opens.
			for !whole && string(first) == "{" && end < len(body) && body[end] != '{' {
				end = lineEnd(body, end)
			}
			entries = append(entries, entry{line, body[start:end]})
		}
		start, line = end, line+bytes.Count(body[start:end], []byte{'\n'})
	}
	if len(entries) == 0 {
		return nil, malformed("the body is empty; send one attestation a line")
	}
	return entries, nil
}

// lineEnd returns the offset just past the line that holds that offset.
func lineEnd(text []byte, offset int) int {
	line, _, _ := bytes.Cut(text[offset:], []byte{'\n'})
	return min(offset+len(line)+1, len(text))
}
