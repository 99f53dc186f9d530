package api

import (
	"bytes"
	"slices"
	"testing"
)

// Whatever the body holds, each line that isn't blank is in one entry, in order, under its own number.
func FuzzSplitBatch(f *testing.F) {
	f.Add([]byte("{\"a\":1}\r\n\n{\n \"b\": [\n  {}\n ]\n}\n{\n \"cut\":\n{\"c\":\njunk\n{} {}\n[\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		rest := slices.Collect(bytes.Lines(slices.Clone(body)))
		entries, err := splitBatch(body)
		if err != nil {
			return
		}
		next := 0
		for _, e := range entries {
			for i, line := range slices.Collect(bytes.Lines(e.text)) {
				at := e.line - 1 + i
				if at < next || !bytes.Equal(rest[at], line) {
					t.Fatalf("the entry at line %d holds %q", e.line, e.text)
				}
				rest[at], next = nil, at+1
			}
		}
		if lost := bytes.TrimSpace(slices.Concat(rest...)); len(lost) > 0 {
			t.Errorf("no entry holds %q", lost)
		}
	})
}
