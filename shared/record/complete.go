package record

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// CheckComplete refuses an attestation with a missing or null fact, or an empty one
// that has a set form. Parsing reads those as unknown, but the bytes are sealed for
// good, and whoever reads a record may rely on its schema. An optional member may be absent.
func (a *Attestation) CheckComplete() error {
	kind, err := attestedKind(a.Doc)
	if err != nil {
		return err
	}
	if at, ok := kind.Root().complete(jsontext.NewDecoder(bytes.NewBuffer(a.Doc.Bytes()))); !ok {
		return fmt.Errorf(`the member %q is missing, null or empty; write a fact that isn't known as "unknown", and sign again`, at)
	}
	return nil
}

// complete reads a canonical value that has m's type. If a part is lacking, it returns a JSON pointer to that.
func (m *Member) complete(dec *jsontext.Decoder) (pointer string, ok bool) {
	token, err := dec.ReadToken()
	switch {
	case token.Kind() == '[' && m.Item != nil:
		for i := 0; dec.PeekKind() != ']'; i++ {
			if at, ok := m.Item.complete(dec); !ok {
				return fmt.Sprint("/", i, at), false
			}
		}
	case token.Kind() == '{':
		if at, ok := m.completeMembers(dec); !ok {
			return at, false
		}
	default:
		return "", err == nil && token.Kind() != 'n'
	}
	_, err = dec.ReadToken() // the closing bracket
	return "", err == nil
}

// completeMembers relies on the object's members being in the order of m's.
func (m *Member) completeMembers(dec *jsontext.Decoder) (pointer string, ok bool) {
	rest := m.Members
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return "", false
		}
		name := token.String()
		i := slices.IndexFunc(rest, func(inner *Member) bool { return inner.Name == name })
		if i < 0 { // it is the header's, which parsing has checked
			if dec.SkipValue() != nil {
				return "", false
			}
			continue
		}
		if at, ok := allOptional(rest[:i]); !ok {
			return at, false
		}
		if !forms[rest[i].Form].free && bytes.HasPrefix(dec.UnreadBuffer(), []byte(`:""`)) {
			return "/" + name, false
		}
		if at, ok := rest[i].complete(dec); !ok {
			return "/" + name + at, false
		}
		rest = rest[i+1:]
	}
	return allOptional(rest)
}

func allOptional(absent []*Member) (pointer string, ok bool) {
	for _, m := range absent {
		if !m.Optional {
			return "/" + m.Name, false
		}
	}
	return "", true
}
