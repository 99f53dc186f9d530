package record

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Unknown is how a record writes a fact that nobody gave.
const Unknown = "unknown"

// A Fact is a value that may be unknown, as the zero Fact is. It is written as
// the string "unknown" whatever T is, so an unknown cost is never 0.
type Fact[T any] struct {
	value T
	known bool
}

// anyFact is a pointer to a Fact of any type.
type anyFact interface {
	reflected() (value reflect.Value, known bool)
}

func (f *Fact[T]) reflected() (reflect.Value, bool) { return reflect.ValueOf(&f.value).Elem(), f.known }

// Known returns v as a fact. The strings "" and "unknown" say nothing, and so
// give the zero Fact.
func Known[T any](v T) Fact[T] {
	if s, ok := any(v).(string); ok && (s == "" || s == Unknown) {
		return Fact[T]{}
	}
	return Fact[T]{v, true}
}

// Get returns the value, and whether it is known.
func (f Fact[T]) Get() (T, bool) { return f.value, f.known }

// IsKnown reports whether the fact was given.
func (f Fact[T]) IsKnown() bool { return f.known }

// Or returns the value, or fallback when it is unknown.
func (f Fact[T]) Or(fallback T) T {
	if f.known {
		return f.value
	}
	return fallback
}

// Is reports whether f is known to be v. An unknown fact matches nothing.
func Is[T comparable](f Fact[T], v T) bool { return f.known && f.value == v }

// String returns the value as text, or "unknown".
func (f Fact[T]) String() string {
	if !f.known {
		return Unknown
	}
	if text, ok := any(f.value).(string); ok {
		return text
	}
	return fmt.Sprint(f.value)
}

// MarshalJSONTo writes the value, or "unknown".
func (f Fact[T]) MarshalJSONTo(enc *jsontext.Encoder) error {
	if !f.known {
		return enc.WriteToken(jsontext.String(Unknown))
	}
	return json.MarshalEncode(enc, f.value)
}

// UnmarshalJSONFrom reads the value, or "unknown". A null is unknown too.
func (f *Fact[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*f = Fact[T]{}
	switch dec.PeekKind() {
	case 'n':
		return dec.SkipValue()
	case '"':
		token, err := dec.ReadToken()
		if err != nil {
			return err
		}
		text := token.String()
		if v, ok := any(text).(T); ok {
			*f = Known(v)
		} else if text != Unknown {
			return errors.New(`the only string allowed here is "unknown"`)
		}
		return nil
	}
	f.known = true
	return json.UnmarshalDecode(dec, &f.value)
}

// MarshalJSON lets encoding/json write a Fact too.
func (f Fact[T]) MarshalJSON() ([]byte, error) { return json.Marshal(f) }

// UnmarshalJSON lets encoding/json read a Fact too.
func (f *Fact[T]) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, f) }
