package canon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A Fault is a class of text that [Parse] refuses.
type Fault string

// The faults.
const (
	Syntax    Fault = "syntax"
	Duplicate Fault = "duplicate-member"
	Encoding  Fault = "encoding"
	Number    Fault = "number-range"
	TooDeep   Fault = "too-deep"
	TooLarge  Fault = "too-large"
)

// An Error says why a text has no canonical form.
type Error struct {
	Fault  Fault
	Detail string
}

func (e *Error) Error() string { return e.Detail }

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

func newDecoder(data []byte, options ...jsontext.Options) *jsontext.Decoder {
	dec := decoders.Get().(*jsontext.Decoder)
	dec.Reset(bytes.NewBuffer(data), options...)
	return dec
}

// CheckStrict refuses an object that two readers could take for different ones.
// [Parse] runs it before the canonicaliser, which would round a large integer
// silently and so give two documents one hash.
func CheckStrict(data []byte, maxDepth int) *Error {
	_, fault := checkStrict(data, maxDepth)
	return fault
}

// checkStrict also reports whether the members of every object are sure to be in canonical order.
func checkStrict(data []byte, maxDepth int) (sorted bool, fault *Error) {
	if len(data) > MaxText {
		return false, tooLarge(len(data))
	}
	dec := newDecoder(data)
	defer decoders.Put(dec)
	if kind := dec.PeekKind(); kind != '{' && kind != 0 {
		return false, &Error{Syntax, "not a JSON object"}
	}
	pass := strictPass{dec: dec, maxDepth: maxDepth, sorted: true}
	if fault := pass.value(); fault != nil {
		return false, fault
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return false, &Error{Syntax, "more text follows the JSON object"}
	}
	return pass.sorted, nil
}

type strictPass struct {
	dec      *jsontext.Decoder
	maxDepth int
	sorted   bool
}

func (p *strictPass) value() *Error {
	switch kind := p.dec.PeekKind(); kind {
	case '{', '[':
		if fault := p.token(); fault != nil {
			return fault
		}
		if kind == '{' {
			return p.members()
		}
		return p.elements()
	case '0':
		return p.number()
	default:
		return p.token()
	}
}

func (p *strictPass) token() *Error {
	if _, err := p.dec.ReadToken(); err != nil {
		return syntaxError(err)
	}
	if p.dec.StackDepth() > p.maxDepth {
		return &Error{TooDeep, fmt.Sprintf("nested more than %d levels deep", p.maxDepth)}
	}
	return nil
}

func (p *strictPass) number() *Error {
	number, err := p.dec.ReadValue()
	if err != nil {
		return syntaxError(err)
	}
	if !inRange(string(number)) {
		return &Error{Number, fmt.Sprintf("the number at %s is beyond ±2^53, where JSON readers disagree", where(p.dec.StackPointer()))}
	}
	return nil
}

func (p *strictPass) elements() *Error {
	for p.dec.PeekKind() != ']' {
		if fault := p.value(); fault != nil {
			return fault
		}
	}
	return p.token()
}

func (p *strictPass) members() *Error {
	previous := make([]byte, 0, 64)
	for p.dec.PeekKind() == '"' {
		quoted, err := p.dec.ReadValue()
		if err != nil {
			return syntaxError(err)
		}
		name := unquote(quoted)
		p.sorted = p.sorted && isASCII(name) && bytes.Compare(previous, name) <= 0
		previous = append(previous[:0], name...)
		if fault := p.value(); fault != nil {
			return fault
		}
	}
	return p.token()
}

// isASCII reports whether a name is of those for which byte order is RFC 8785's order.
func isASCII(name []byte) bool {
	return !slices.ContainsFunc(name, func(b byte) bool { return b > 0x7f })
}

func inRange(number string) bool {
	const limit = 1 << 53
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	if math.Abs(f) != limit {
		return math.Abs(f) < limit
	}
	// 2^53+1 rounds to the limit, so compare exactly.
	if len(number) > 64 {
		return false
	}
	exact, ok := new(big.Rat).SetString(number)
	return ok && exact.Abs(exact).Cmp(big.NewRat(limit, 1)) <= 0
}

func syntaxError(err error) *Error {
	var syntactic *jsontext.SyntacticError
	switch {
	case errors.Is(err, io.EOF):
		return &Error{Syntax, "empty: expected a JSON object"}
	case errors.Is(err, io.ErrUnexpectedEOF):
		return &Error{Syntax, "the JSON ends early: it was probably cut short"}
	case !errors.As(err, &syntactic):
		return &Error{Syntax, "not valid JSON: " + err.Error()}
	case errors.Is(err, jsontext.ErrDuplicateName):
		return &Error{Duplicate, fmt.Sprintf("the member %s appears twice", where(syntactic.JSONPointer))}
	}
	// jsontext exports no value for these two.
	cause := syntactic.Err.Error()
	if strings.Contains(cause, "UTF-8") || strings.Contains(cause, "surrogate") {
		return &Error{Encoding, fmt.Sprintf("invalid UTF-8 or a lone surrogate at %s; "+
			"if the text was saved in a code page, get it again as UTF-8", where(syntactic.JSONPointer))}
	}
	return &Error{Syntax, fmt.Sprintf("not valid JSON at byte %d: %s", syntactic.ByteOffset, cause)}
}

func where(p jsontext.Pointer) string { return fmt.Sprintf("%.120q", string(p)) }

func tooLarge(size int) *Error {
	return &Error{TooLarge, fmt.Sprintf("%d bytes is over the limit of %d KiB for a record", size, MaxSize>>10)}
}
