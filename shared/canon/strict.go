package canon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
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
	if len(data) > MaxText {
		return tooLarge(len(data))
	}
	dec := newDecoder(data)
	defer decoders.Put(dec)
	if kind := dec.PeekKind(); kind != '{' && kind != 0 {
		return &Error{Syntax, "not a JSON object"}
	}
	for {
		if dec.PeekKind() == '0' {
			number, err := dec.ReadValue()
			if err != nil {
				return syntaxError(err)
			}
			if !inRange(string(number)) {
				return &Error{Number, fmt.Sprintf("the number at %s is beyond ±2^53, where JSON readers disagree", where(dec.StackPointer()))}
			}
			continue
		}
		if _, err := dec.ReadToken(); err != nil {
			return syntaxError(err)
		}
		if dec.StackDepth() > maxDepth {
			return &Error{TooDeep, fmt.Sprintf("nested more than %d levels deep", maxDepth)}
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return &Error{Syntax, "more text follows the JSON object"}
	}
	return nil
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
