package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/titanous/json5"
)

// A span is one value's text. json5 hands out slices of its input, so a span's
// capacity tells where in the file it starts.
type span []byte

func (s *span) UnmarshalJSON(text []byte) error {
	*s = text
	return nil
}

// A file is walked by hand because json5 matches keys in any case and names an
// unknown one without its line.
type file []byte

func decode(text []byte, into any) error {
	// The newline ends a comment on the last line.
	f := file(append(text, '\n'))
	var syntax *json5.SyntaxError
	if err := json5.Unmarshal(f, new(span)); errors.As(err, &syntax) {
		if json5.Unmarshal(slices.Concat(f, []byte("{}")), new(struct{})) == nil {
			return nil // nothing but comments and space
		}
		return f.errorAt(min(int(syntax.Offset), len(bytes.TrimRight(f, " \t\r\n")))-1, "not valid JSON5: %v", syntax)
	}
	return f.section(span(f), "", reflect.ValueOf(into).Elem())
}

func (f file) section(text span, prefix string, into reflect.Value) error {
	var members map[string]span
	if json5.Unmarshal(text, &members) != nil {
		return f.errorIn(text, "%s must be an object, in braces", cmp.Or(strings.TrimSuffix(prefix, "."), "the file"))
	}
	fields := reflect.VisibleFields(into.Type())
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.Tag.Get("json")
	}
	inFileOrder := func(a, b string) int { return cap(members[b]) - cap(members[a]) }
	for _, key := range slices.SortedFunc(maps.Keys(members), inFileOrder) {
		value, i := members[key], slices.Index(keys, key)
		if i < 0 {
			return f.errorIn(value, "%.80q is not a setting; here there can be: %s", prefix+key, prefix+strings.Join(keys, ", "+prefix))
		}
		if err := f.setting(value, prefix+key, into.Field(i), strings.Fields(fields[i].Tag.Get("oneof"))); err != nil {
			return err
		}
	}
	return nil
}

func (f file) setting(text span, name string, into reflect.Value, allowed []string) error {
	if into.Kind() == reflect.Struct {
		return f.section(text, name+".", into)
	}
	err := json5.Unmarshal(text, into.Addr().Interface())
	if len(allowed) > 0 && (err != nil || !slices.Contains(allowed, into.String())) {
		return f.errorIn(text, `%s must be "%s"`, name, strings.Join(allowed, `" or "`))
	}
	if err != nil {
		return f.errorIn(text, "%s must be of type %s", name, into.Type())
	}
	return nil
}

func (f file) errorIn(s span, format string, args ...any) error {
	return f.errorAt(cap(f)-cap(s), format, args...)
}

func (f file) errorAt(offset int, format string, args ...any) error {
	line := 1 + bytes.Count(f[:max(0, min(offset, len(f)))], []byte{'\n'})
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
