package integrity_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
)

// However the registry is edited, it loads as it was signed or is a problem.
func FuzzRegistry(f *testing.F) {
	f.Setenv("KOLO_INTEGRITY_KEY_FILE", "")
	h := state.Home{Dir: f.TempDir()}
	put := func(t testing.TB, path, text string) {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	// Each fuzzing process must accept the same seed, so the key and the registry are fixed.
	signed := `{"version":1,"createdAt":"2027-01-02T09:00:00.000Z","updatedAt":null,"patterns":["/srv/*.md"],"entries":[{"path":"/srv/é.md",` +
		`"sha256":"` + strings.Repeat("ab", 32) + `","size":12,"addedAt":"2027-01-02T09:00:00.000Z","updatedAt":null}],` +
		`"signature":{"alg":"hmac-sha256","keyId":"72cd6e8422c407fb","value":"244bba7a444dfdbdb256422886c2a9ba1a8e843e1588157e7ed5c7bc176ccdfb"}}`
	put(f, integrity.KeyFile(h), strings.Repeat("01", 32))
	put(f, h.Registry(), signed)
	want, err := integrity.Load(h)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(signed)
	f.Add("\ufeff" + strings.ReplaceAll(signed, ",", ",\r\n  "))
	f.Fuzz(func(t *testing.T, text string) {
		put(t, h.Registry(), text)
		got, err := integrity.Load(h)
		if _, isProblem := errors.AsType[integrity.Problem](err); !isProblem && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}
