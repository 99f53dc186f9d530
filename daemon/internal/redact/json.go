package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON returns one JSON value, compact, with its secrets replaced by [Marker].
// The order of members and the spelling of numbers are kept.
//
// Strings and member names pass through [String]. Whatever stands under a
// secret-like name goes whole, except true, false and null; so does the element
// after a flag such as "--password", and the "value" after "name": "API_KEY".
// Names that become equal are numbered, so the result has no duplicate member.
func JSON(value []byte) ([]byte, error) {
	w := walker{dec: jsontext.NewDecoder(bytes.NewBuffer(value)), out: make([]byte, 0, len(value))}
	_, err := w.value(false)
	if err == nil {
		if _, end := w.dec.ReadToken(); !errors.Is(end, io.EOF) {
			err = errors.New("more follows the first value")
		}
	}
	// The decoder's own message quotes member names, which may be secrets.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset)
	} else if errors.Is(err, io.EOF) {
		err = errors.New("it is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return w.out, nil
}

// A walker copies values from dec to out.
type walker struct {
	dec *jsontext.Decoder
	out []byte
}

// value copies or hides the next value, and returns what it wrote for a string.
func (w *walker) value(hide bool) (string, error) {
	kind := w.dec.PeekKind()
	switch {
	case hide && kind != 't' && kind != 'f' && kind != 'n':
		w.out = append(w.out, `"`+Marker+`"`...)
		return Marker, w.dec.SkipValue()
	case kind == '{':
		return "", w.object()
	case kind == '[':
		return "", w.array()
	case kind == '"':
		text, err := w.readString()
		if err != nil {
			return "", err
		}
		text = String(text)
		return text, w.writeString(text)
	}
	raw, err := w.dec.ReadValue()
	w.out = append(w.out, raw...)
	return "", err
}

func (w *walker) object() error {
	var marked uniqueNames
	secretPair := false
	return w.each('{', '}', func() error {
		name, err := w.readString()
		if err != nil {
			return err
		}
		name = String(name)
		if strings.Contains(name, Marker) {
			name = marked.take(name)
		}
		if err := w.writeString(name); err != nil {
			return err
		}
		w.out = append(w.out, ':')
		text, err := w.value(secretName(name) || secretPair && strings.EqualFold(name, "value"))
		if strings.EqualFold(name, "name") || strings.EqualFold(name, "key") {
			secretPair = secretName(text)
		}
		return err
	})
}

// array reads its strings as a command's arguments.
func (w *walker) array() error {
	var running program
	var pending argument
	return w.each('[', ']', func() error {
		expected := pending
		pending = noSecret
		if kind := w.dec.PeekKind(); kind != '"' {
			_, err := w.value(expected == secret && kind == '0')
			return err
		}
		text, err := w.readString()
		if err != nil {
			return err
		}
		text = String(text)
		switch {
		case expected == secret && !strings.HasPrefix(text, "--") && !ports(text),
			expected == userAndSecret && strings.ContainsAny(text, ":%"):
			text = Marker
		case strings.HasPrefix(text, "-"):
			flag, _, joined := strings.Cut(text, "=")
			takes, offset := running.flag(flag)
			if joined && offset == len(flag) {
				offset++
			}
			if takes != noSecret && offset < len(text) && !ports(text[offset:]) {
				text = text[:offset] + Marker
			} else if !joined {
				pending = takes
			}
		default:
			// One element is one value, spaces and all.
			if name, rest, ok := strings.Cut(text, "="); ok && all(name, isName) && secretName(name) && strings.HasPrefix(rest, Marker) {
				text = name + "=" + Marker
			}
			if !strings.Contains(text, "://") {
				running = running.then(path.Base(text))
			}
		}
		return w.writeString(text)
	})
}

// each calls item for every member or element, and writes the punctuation.
func (w *walker) each(opening, closing byte, item func() error) error {
	if _, err := w.dec.ReadToken(); err != nil {
		return err
	}
	w.out = append(w.out, opening)
	for first := true; w.dec.PeekKind() != jsontext.Kind(closing); first = false {
		if !first {
			w.out = append(w.out, ',')
		}
		if err := item(); err != nil {
			return err
		}
	}
	w.out = append(w.out, closing)
	_, err := w.dec.ReadToken()
	return err
}

func (w *walker) readString() (string, error) {
	token, err := w.dec.ReadToken()
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

func (w *walker) writeString(text string) (err error) {
	w.out, err = jsontext.AppendQuote(w.out, text)
	return err
}

// uniqueNames counts how often each name was asked for.
type uniqueNames map[string]int

func (u *uniqueNames) take(name string) string {
	if *u == nil {
		*u = uniqueNames{}
	}
	unique := name
	for (*u)[unique] > 0 {
		(*u)[name]++
		unique = fmt.Sprintf("%s (%d)", name, (*u)[name])
	}
	(*u)[unique] = 1
	return unique
}
