package saved

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooLarge reports input past a limit.
var ErrTooLarge = errors.New("too large")

// OverLimit returns an [ErrTooLarge] that names a limit of so many bytes.
func OverLimit(limit int) error {
	if limit%(1<<20) == 0 {
		return fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, limit>>20)
	}
	return fmt.Errorf("%w: the limit is %d KiB", ErrTooLarge, limit>>10)
}

const (
	maxStrings = 1_000_000
	maxOthers  = 100_000
)

// CheckCount returns an [ErrTooLarge] for JSON with too many values to decode.
// A limit on bytes is not enough: "{}," can take a hundred times its size in memory.
// Broken JSON is left for the decoder to name.
func CheckCount(text []byte) error {
	if len(text) <= 2*maxOthers {
		return nil
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenient...)
	for strings, others := 0, 0; strings <= maxStrings && others <= maxOthers; {
		token, err := dec.ReadToken()
		if err != nil {
			return nil
		}
		switch token.Kind() {
		case '"':
			strings++
		case '}', ']':
		default:
			others++
		}
	}
	return fmt.Errorf("%w: the limit is 1,000,000 strings and 100,000 other JSON values", ErrTooLarge)
}
