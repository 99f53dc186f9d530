// Package jsonedit changes one value in a JSON or JSON5 text, and leaves every
// other byte, and so the order, layout and comments, as it was.
package jsonedit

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

// Append adds value to the list at path, making the list and the objects above
// it as needed. A text with no value in it counts as an empty object.
func Append(text []byte, path []string, value any) ([]byte, error) {
	d, at, missing, err := find(text, path)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return d.addMember(at, missing, []any{value})
	}
	var values []span
	if json5.Unmarshal(at, &values) != nil || !bytes.HasSuffix(at, []byte("]")) {
		return nil, fmt.Errorf("%s must be a list, in square brackets", strings.Join(path, "."))
	}
	return d.add(at, values, "", value)
}

// addMember gives an object a member that it lacks, with value at path below the object.
func (d document) addMember(object span, path []string, value any) ([]byte, error) {
	var members map[string]span
	_ = json5.Unmarshal(object, &members) // find has read it
	for _, name := range slices.Backward(path[1:]) {
		value = map[string]any{name: value}
	}
	return d.add(object, slices.Collect(maps.Values(members)), strconv.Quote(path[0])+": ", value)
}

// add puts key and value last in the list or object that holds values.
func (d document) add(at span, values []span, key string, value any) ([]byte, error) {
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

// Set puts value at path, in which a number is an index into a list. It makes the member and the objects above it as needed.
func Set(text []byte, path []string, value any) ([]byte, error) {
	d, at, missing, err := find(text, path)
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return d.addMember(at, missing, value)
	}
	added, err := d.render(value, d.indentAt(d.start(at)))
	return slices.Concat(d[:d.start(at)], []byte(added), d[d.end(at):]), err
}

// find follows path as far as it exists.
func find(text []byte, path []string) (d document, at span, missing []string, err error) {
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
