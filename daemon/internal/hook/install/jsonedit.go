package install

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/titanous/json5"
)

// These functions change one value in a JSON or JSON5 text, and leave every
// other byte, and so the order, layout and comments, as it was.

const space = " \t\r\n"

// A span is one value's text. json5 hands out slices of its input, so a span's
// capacity tells where in the document it starts.
type span []byte

func (s *span) UnmarshalJSON(text []byte) error {
	*s = bytes.TrimRight(text, space)
	return nil
}

type document []byte

func (d document) start(s span) int { return cap(d) - cap(s) }
func (d document) end(s span) int   { return d.start(s) + len(s) }

// appendJSON adds value to the list at path, making the list and the objects above
// it as needed. A text with no value in it counts as an empty object.
func appendJSON(text []byte, path []string, value any) ([]byte, error) {
	d, at, missing, err := findJSON(text, path)
	if err != nil {
		return nil, err
	}
	key, values := "", []span(nil)
	if len(missing) > 0 {
		var members map[string]span
		_ = json5.Unmarshal(at, &members) // findJSON has read it
		key, values, value = strconv.Quote(missing[0])+": ", slices.Collect(maps.Values(members)), []any{value}
		for _, name := range slices.Backward(missing[1:]) {
			value = map[string]any{name: value}
		}
	} else if json5.Unmarshal(at, &values) != nil || !bytes.HasSuffix(at, []byte("]")) {
		return nil, fmt.Errorf("%s must be a list, in square brackets", strings.Join(path, "."))
	}
	closer := d.end(at) - 1
	indent := d.indentAt(closer)
	added, err := d.render(value, indent+d.unit())
	if err != nil {
		return nil, err
	}
	// After any comment on the last value, which so keeps its line.
	cut := len(bytes.TrimRight(d[:closer], space))
	tail := slices.Concat([]byte(d.newline()+indent+d.unit()+key+added+d.newline()+indent), d[closer:])
	if len(values) > 0 {
		last := d.end(slices.MinFunc(values, func(a, b span) int { return cap(a) - cap(b) }))
		// It parses unless there is a trailing comma already.
		if out := slices.Concat(d[:last], []byte(","), d[last:cut], tail); json5.Unmarshal(out, new(span)) == nil {
			return out, nil
		}
	}
	out := slices.Concat(d[:cut], tail)
	return out, json5.Unmarshal(out, new(span))
}

// replaceJSON puts value in the place of the one at path, in which a number is an index into a list.
func replaceJSON(text []byte, path []string, value any) ([]byte, error) {
	d, at, missing, err := findJSON(text, path)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("there is no %s", strings.Join(path, "."))
	}
	added, err := d.render(value, d.indentAt(d.start(at)))
	return slices.Concat(d[:d.start(at)], []byte(added), d[d.end(at):]), err
}

// findJSON follows path as far as it exists.
func findJSON(text []byte, path []string) (d document, at span, missing []string, err error) {
	d = slices.Clone(text)
	if len(d) > 0 && !bytes.HasSuffix(d, []byte("\n")) {
		d = append(d, d.newline()...) // ends a comment on the last line
	}
	if filled := slices.Concat(d, []byte("{}"+d.newline())); json5.Unmarshal(filled, new(struct{})) == nil {
		d = filled
	}
	if err := json5.Unmarshal(d, &at); err != nil {
		return nil, nil, nil, err
	}
	for i, name := range path {
		var list []span
		if n, err := strconv.Atoi(name); err == nil && json5.Unmarshal(at, &list) == nil && n >= 0 && n < len(list) {
			at = list[n]
			continue
		}
		var members map[string]span
		if json5.Unmarshal(at, &members) != nil || !bytes.HasSuffix(at, []byte("}")) {
			if i == 0 {
				return nil, nil, nil, errors.New("it must hold an object, in braces")
			}
			return nil, nil, nil, fmt.Errorf("%s must be an object, in braces", strings.Join(path[:i], "."))
		}
		next, ok := members[name]
		if !ok {
			return d, at, path[i:], nil
		}
		at = next
	}
	return d, at, nil, nil
}

func (d document) render(value any, indent string) (string, error) {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent(d.unit()))
	return strings.ReplaceAll(string(text), "\n", d.newline()+indent), err
}

func (d document) indentAt(offset int) string {
	line := d[bytes.LastIndexByte(d[:offset], '\n')+1 : offset]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

func (d document) unit() string {
	if bytes.Contains(d, []byte("\n\t")) {
		return "\t"
	}
	return "  "
}

func (d document) newline() string {
	if bytes.Contains(d, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
