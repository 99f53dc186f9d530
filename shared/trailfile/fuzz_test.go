package trailfile

import (
	"bytes"
	"testing"
)

// A trail has one encoding: what is accepted is written again byte for byte.
func FuzzParse(f *testing.F) {
	const at = "2027-01-02T09:00:00.000Z"
	seed, err := Trail{
		Header: Header{Calls: 3, Lost: 1, Refused: 1, Salt: "000102030405060708090a0b0c0d0e0f"},
		Listed: []Call{
			{At: at, Outcome: OK, Tool: "Bash", Target: "echo \"é\"\n"},
			{At: at, Outcome: Refused, Refusal: "a policy file", Subagent: "a", Tool: "Edit"},
		},
	}.Encode()
	if _, parseErr := Parse(seed); err != nil || parseErr != nil {
		f.Fatal(err, parseErr)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text []byte) {
		trail, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := trail.Encode(); err != nil || !bytes.Equal(again, text) {
			t.Errorf("%q is written again as %q, %v", text, again, err)
		}
	})
}
