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

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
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

// Whatever links a key holder seals, a verdict's counts add up, and a failure names a rule.
func FuzzLinks(f *testing.F) {
	f.Add(record.HostRevoked, hostMember("a", "a", `,"invite_id":"i"`)+fromSeq(2))
	f.Add(record.InviteRevoked, `,"invite":{"id":"i"}`+all)
	f.Add(record.HostEnrolled, hostMember("a", "b", `,"repos":["r"],"earlier_keys":[""]`)+migrated)
	f.Add(record.KeyRotated, `,"signing_key":{"old":"`+public("plane").X()+`","new":"","sig":""}`)
	start := newOrg().enrol("a", "i").job("a")
	f.Fuzz(func(t *testing.T, action, members string) {
		quoted, _ := json.Marshal(action)
		draft, err := canon.Parse([]byte(`{"ver":"countersign/admin/v1","record_id":"adm_f","org_id":"acme","action":` +
			string(quoted) + members + `}`))
		bare := record.Unsign(draft).Without("seq", "sealed_at", "attestation", "prev_record_hash")
		if err != nil || bare.Len() != draft.Len() { // sealing adds those
			return
		}
		o := start.seal(draft).job("a")
		for input, jobs := range map[string]int64{o.file(): 2, o.bundle(4, 1, 3): 1} {
			v, err := verify.Stream(strings.NewReader(input), verify.Options{Keys: keys})
			if !refused(t, err) && (v.Enrolled != jobs || v.NotEnrolled != 0 || v.InDoubt > jobs) {
				t.Errorf("verified as %+v", v)
			}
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
