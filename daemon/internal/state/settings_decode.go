package state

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

// A settingKey is one mention of a name. No two are equal, so a map keeps a name that is given twice.
type settingKey struct{ name *string }

func (k *settingKey) UnmarshalText(text []byte) error {
	k.name = new(string(text))
	return nil
}

// A settingsFile is walked by hand because json5 matches keys in any case, keeps the last
// of two, and names an unknown one without its line.
type settingsFile []byte

func decodeSettings(text []byte, into any) error {
	// The newline ends a comment on the last line.
	f := settingsFile(append(text, '\n'))
	var syntax *json5.SyntaxError
	if err := json5.Unmarshal(f, new(span)); errors.As(err, &syntax) {
		if json5.Unmarshal(slices.Concat(f, []byte("{}")), new(struct{})) == nil {
			return nil // nothing but comments and space
		}
		return f.errorAt(min(int(syntax.Offset), len(bytes.TrimRight(f, " \t\r\n")))-1, "not valid JSON5: %v", syntax)
	}
	return f.section(span(f), "", reflect.ValueOf(into).Elem())
}

func (f settingsFile) section(text span, prefix string, into reflect.Value) error {
	var members map[settingKey]span
	if json5.Unmarshal(text, &members) != nil {
		return f.errorIn(text, "%s must be an object, in braces", cmp.Or(strings.TrimSuffix(prefix, "."), "the file"))
	}
	fields := reflect.VisibleFields(into.Type())
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.Tag.Get("json")
	}
	given := make([]bool, len(fields))
	inFileOrder := func(a, b settingKey) int { return cap(members[b]) - cap(members[a]) }
	for _, k := range slices.SortedFunc(maps.Keys(members), inFileOrder) {
		name, value, i := prefix+*k.name, members[k], slices.Index(keys, *k.name)
		if i < 0 {
			return f.errorIn(value, "%.80q is not a setting; here there can be: %s", name, prefix+strings.Join(keys, ", "+prefix))
		}
		if given[i] {
			return f.errorIn(value, "%s is given twice; join the two", name)
		}
		given[i] = true
		if err := f.setting(value, name, into.Field(i), strings.Fields(fields[i].Tag.Get("oneof"))); err != nil {
			return err
		}
	}
	return nil
}

func (f settingsFile) setting(text span, name string, into reflect.Value, allowed []string) error {
	if into.Kind() == reflect.Struct {
		return f.section(text, name+".", into)
	}
	err := json5.Unmarshal(text, into.Addr().Interface())
	if len(allowed) > 0 && (err != nil || !slices.Contains(allowed, into.String())) {
		return f.errorIn(text, `%s must be "%s"`, name, strings.Join(allowed, `" or "`))
	}
	if errors.Is(err, errPeriod) {
		return f.errorIn(text, "%s must be %v", name, errPeriod)
	}
	if err != nil && into.Type() == reflect.TypeFor[[]string]() {
		return f.errorIn(text, "%s must be a list of strings, in square brackets", name)
	} else if err != nil {
		return f.errorIn(text, "%s must be of type %s", name, into.Type())
	}
	return nil
}

func (f settingsFile) errorIn(s span, format string, args ...any) error {
	return f.errorAt(cap(f)-cap(s), format, args...)
}

func (f settingsFile) errorAt(offset int, format string, args ...any) error {
	line := 1 + bytes.Count(f[:max(0, min(offset, len(f)))], []byte{'\n'})
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
