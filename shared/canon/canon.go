// Package canon holds a JSON object in its RFC 8785 form and hashes it.
//
// An object is canonicalised once, by [Parse]. Adding or removing a top-level
// member keeps it canonical, so the hashes of a record's several signed views
// need no second pass.
package canon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
)

const (
	// MaxSize is the most bytes that a document's canonical form may take.
	MaxSize = 256 << 10
	// MaxText is the most bytes that its text may take, white space included.
	MaxText = 2 << 20
	// MaxDepth is the deepest that objects and arrays may nest.
	MaxDepth = 32
)

// An Object is a canonical JSON object. Its methods never change it.
type Object struct{ members []member }

type member struct {
	name []byte
	text []byte // `"name":value`
	at   int    // where the value starts in text
}

// Parse canonicalises one JSON object. It refuses any text that two readers
// could take for different documents; the error is an [*Error].
func Parse(data []byte) (Object, error) {
	sorted, fault := checkStrict(data, MaxDepth)
	if fault != nil {
		return Object{}, fault
	}
	// The strict pass has refused duplicates. Sorting takes another pass, which no stored record needs.
	canonical := jsontext.Value(data).Clone()
	if err := canonical.Canonicalize(jsontext.AllowDuplicateNames(true), jsontext.ReorderRawObjects(!sorted)); err != nil {
		return Object{}, &Error{Syntax, "not valid JSON: " + err.Error()}
	}
	return split(canonical)
}

// Compose is [Parse] for a document that is about to be signed. It uses gowebpki/jcs, which is too slow for reading
// a chain. So a signature verifies only if two implementations of RFC 8785 agree on the signed bytes.
func Compose(data []byte) (Object, error) {
	if fault := CheckStrict(data, MaxDepth); fault != nil {
		return Object{}, fault
	}
	canonical, err := jcs.Transform(data)
	if err != nil {
		return Object{}, &Error{Syntax, "not valid JSON: " + err.Error()}
	}
	return split(canonical)
}

func split(canonical []byte) (Object, error) {
	if len(canonical) > MaxSize {
		return Object{}, tooLarge(len(canonical))
	}
	dec := newDecoder(canonical, jsontext.AllowDuplicateNames(true))
	defer decoders.Put(dec)
	if _, err := dec.ReadToken(); err != nil {
		return Object{}, syntaxError(err)
	}
	members := make([]member, 0, 32)
	for start := 1; dec.PeekKind() == '"'; start = int(dec.InputOffset()) + 1 {
		name, err := dec.ReadValue()
		if err != nil {
			return Object{}, syntaxError(err)
		}
		at := len(name) + 1
		if _, err := dec.ReadValue(); err != nil {
			return Object{}, syntaxError(err)
		}
		text := canonical[start:dec.InputOffset()]
		members = append(members, member{unquote(text[:at-1]), text, at})
	}
	return Object{slices.Clone(members)}, nil
}

// unquote returns the content of a valid JSON string, which may share its bytes.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	content, _ := jsontext.AppendUnquote(nil, quoted)
	return content
}

// Get returns a member's canonical value, or nil when there is no such member.
func (o Object) Get(name string) []byte {
	for _, m := range o.members {
		if string(m.name) == name {
			return m.text[m.at:]
		}
	}
	return nil
}

// Text returns a member's value, and whether it is there and a string.
func (o Object) Text(name string) (string, bool) {
	value := o.Get(name)
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	return string(unquote(value)), true
}

// Object returns a member that is itself an object, or else an empty one.
func (o Object) Object(name string) Object {
	value := o.Get(name)
	if len(value) == 0 || value[0] != '{' {
		return Object{}
	}
	inner, _ := split(value) // canonical text always splits
	return inner
}

// Len returns the number of members.
func (o Object) Len() int { return len(o.members) }

// Without returns the object less the named members.
func (o Object) Without(names ...string) Object {
	return Object{slices.DeleteFunc(slices.Clone(o.members), func(m member) bool {
		return slices.Contains(names, string(m.name))
	})}
}

// With returns the object with the members of the struct or map v added or
// replaced. Their names must be ASCII, for which byte order is RFC 8785's order.
func (o Object) With(v any) (Object, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return Object{}, err
	}
	extra, err := Parse(text)
	if err != nil {
		return Object{}, err
	}
	members := slices.Grow(slices.Clone(o.members), extra.Len())
	for _, m := range extra.members {
		if !isASCII(m.name) {
			return Object{}, fmt.Errorf("member name %q is not ASCII", m.name)
		}
		i, found := slices.BinarySearchFunc(members, m.name, func(have member, name []byte) int {
			return bytes.Compare(have.name, name)
		})
		if found {
			members[i] = m
		} else {
			members = slices.Insert(members, i, m)
		}
	}
	return Object{members}, nil
}

// Size returns the length of the canonical text.
func (o Object) Size() int {
	size := 2 + max(len(o.members)-1, 0)
	for _, m := range o.members {
		size += len(m.text)
	}
	return size
}

// Bytes returns the canonical text.
func (o Object) Bytes() []byte { return o.appendTo(make([]byte, 0, o.Size())) }

func (o Object) appendTo(text []byte) []byte {
	text = append(text, '{')
	for i, m := range o.members {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, m.text...)
	}
	return append(text, '}')
}

// Hash returns the [Digest] of the canonical text.
func (o Object) Hash() string {
	var room [4 << 10]byte // most records fit, and then nothing is allocated
	return Digest(o.appendTo(room[:0]))
}

// Digest returns "sha256:" and the hex SHA-256 of data: 71 ASCII bytes.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return FormatDigest(sum[:])
}

// FormatDigest writes a SHA-256 sum, such as that of a stream, as [Digest] does.
func FormatDigest(sum []byte) string { return "sha256:" + hex.EncodeToString(sum) }

// IsDigest reports whether s is written as [Digest] writes.
func IsDigest(s string) bool {
	digits, ok := strings.CutPrefix(s, "sha256:")
	return ok && len(digits) == 2*sha256.Size && strings.Trim(digits, "0123456789abcdef") == ""
}
