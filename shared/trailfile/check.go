package trailfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// ErrNone reports a record that stands for no trail.
var ErrNone = errors.New("the record has no trail")

// Check returns the trail in text, if those are the very bytes that a verified record stands for.
func Check(text []byte, r record.Record) (Trail, error) {
	signed := r.Execution.Trail.Or(record.Trail{})
	hash, known := signed.Hash.Get()
	if !known {
		return Trail{}, ErrNone
	}
	if canon.Digest(text) != hash {
		return Trail{}, fmt.Errorf("it does NOT match the record's digest: %s", whyNot(text, hash))
	}
	t, err := Parse(text)
	if err != nil {
		return Trail{}, fmt.Errorf("it matches the record's digest, but can't be read: %w", err)
	}
	if t.Summary(text) != signed {
		return Trail{}, fmt.Errorf("it has %d calls and %d refused, but the record says %s and %s",
			t.Calls, t.Refused, signed.Calls, signed.Refused)
	}
	return t, nil
}

func whyNot(text []byte, hash string) string {
	isSigned := func(lines []byte) bool { return canon.Digest(append(bytes.Clone(lines), '\n')) == hash }
	if how := saved.Resaved(text, isSigned); how != "" {
		return how + "; have it sent again in an archive, which keeps its bytes"
	}
	switch kind := saved.Describe(text); {
	case bytes.Contains(text, []byte(Version)):
		return "it is another job's trail, or it was edited or cut"
	case kind == saved.OtherJSON, kind == saved.NotJSON:
		return "it is not a trail"
	default:
		return "it is " + kind
	}
}
