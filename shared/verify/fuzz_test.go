package verify_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/verify"
)

// A file verifies only if another JSON reader finds in it just the records that were sealed, in order.
func FuzzStream(f *testing.F) {
	h := merged()[:4]
	f.Add([]byte(file(h[:2]...)))
	f.Add([]byte("\ufeff" + h[3] + "\r\n\ufeff"))
	sealed := decodeAll(f, file(h...))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := verify.Stream(bytes.NewReader(data), verify.Options{Keys: keys})
		if refused(t, err) {
			return
		}
		text, _ := io.ReadAll(saved.Text(bytes.NewReader(data)))
		// No sealed record holds a mark, so one inside a record still shows as a space.
		if got := decodeAll(t, strings.ReplaceAll(string(text), "\ufeff", " ")); !reflect.DeepEqual(got, sealed[v.FirstSeq-1:v.LastSeq]) {
			t.Errorf("verified %v", got)
		}
	})
}

// A bundle verifies only with the job's own records, under the checkpoint that was signed.
func FuzzBundle(f *testing.F) {
	h := merged()
	f.Add([]byte(h.bundle(nil, 2)))
	f.Add([]byte(h.bundle(nil, 2, 4)))
	sealed := decodeAll(f, file(h[1], h[3]))
	tree, _ := h.tree()
	root, _ := tree.Root()
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := verify.Bundle(data, verify.Options{Keys: keys})
		if refused(t, err) {
			return
		}
		var bundle struct{ Records []struct{ Record any } }
		if err := json.Unmarshal(data, &bundle); err != nil || p.Checkpoint.Root != root || p.Checkpoint.Size != tree.Size ||
			!slices.EqualFunc(bundle.Records, sealed[:len(p.Texts)],
				func(got struct{ Record any }, want any) bool { return reflect.DeepEqual(got.Record, want) }) {
			t.Errorf("verified %v under %+v: %v", bundle, p.Checkpoint, err)
		}
	})
}

// refused requires that an error names a rule, in a few lines whatever the input's size.
func refused(t *testing.T, err error) bool {
	if err != nil && (verify.RuleOf(err) == "" || len(err.Error()) > 4<<10) {
		t.Errorf("got %v", err)
	}
	return err != nil
}

func decodeAll(t testing.TB, text string) (values []any) {
	for dec := json.NewDecoder(strings.NewReader(text)); ; {
		var value any
		if err := dec.Decode(&value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
}
