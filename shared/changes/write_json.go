package changes

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
)

// WriteJSON writes the report as one object on one line.
func (r *Report) WriteJSON(w io.Writer) error {
	rest, err := json.Marshal(r, json.Deterministic(true))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprint(out, `{"changes":[`)
	for i, row := range r.rows {
		text := r.store.text(row.place)
		if r.store.err != nil {
			return r.store.err
		}
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		fmt.Fprint(out, visible(string(text)))
	}
	fmt.Fprintf(out, "],%s\n", visible(string(rest[1:])))
	return out.Flush()
}

// visible writes as JSON's escapes the characters that could drive a terminal, start a line or reorder one.
func visible(text string) string {
	hidden := func(r rune) bool { return !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, hidden) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !hidden(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
