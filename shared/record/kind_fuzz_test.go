package record

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"
)

// A valid record is still valid, and says the same, once it has been written out and read again.
func FuzzKinds(f *testing.F) {
	const commit = `"0123456789012345678901234567890123456789"`
	for ver, members := range map[string]string{
		VerAnchor: `"record_id":"anc_d_7","execution":{"daemon_id":"d","host":{"audit_seq":7,` +
			`"audit_head":"sha256:0123456789012345678901234567890123456789012345678901234567890123"}}`,
		VerAdmin: `"record_id":"adm_1","action":"token.create","by":{"kind":"operator"},"at":"2027-01-02T09:00:00Z",` +
			`"token":{"id":"t","scope":"read","repos":["git.example/acme/shop"]}`,
		VerForge: `"record_id":"frg_gh_7_push_1","event":"push","repo_id":7,"push":{"ref":"main","after":` + commit + `,"forced":false}`,
		VerVerdict: `"record_id":"vdt_d_1","execution":{"daemon_id":"d"},"base":` + commit + `,"head":` + commit + `,"ok":true,` +
			`"commits":[{"commit":` + commit + `,"origin":"agent","jobs":["j"]}],"problems":[{"code":"failure","cured_by":"gh:r"}]`,
	} {
		seed := []byte(`{"ver":"` + ver + `","org_id":"acme",` + members + `}`)
		if _, err := KindOf(ver).Read(seed); err != nil {
			f.Fatal(ver, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, k := range kinds {
			rewrite := func(text []byte) ([]byte, error) {
				b := k.empty()
				if err := Decode(text, b); err != nil {
					return nil, err
				}
				if err := k.validate(b); err != nil {
					return nil, err
				}
				written, err := json.Marshal(b)
				if err != nil {
					t.Fatalf("%s is valid, and can't be written: %v", text, err)
				}
				return written, nil
			}
			once, err := rewrite(text)
			if err != nil {
				continue
			}
			if twice, err := rewrite(once); err != nil || !bytes.Equal(once, twice) {
				t.Errorf("%s was written as %s, and then as %s, %v", text, once, twice, err)
			}
		}
	})
}
