package saved_test

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/saved"
)

// The files that an auditor is handed are among the verifier's vectors, which the browser runs too.
func TestAHostsFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`[{"daemon_id":"d","public_key":""}]`:                         saved.HostList,
		`{"daemon_id":"d","public_key":"","pinned_keys":{"keys":[]}}`: "a host's enrolment",
		`{"ok":true,"key_source":""}`:                                 "a verdict",
		`{"ts":"","seq":1,"action":"a","prev":"","hash":""}`:          saved.AuditLog,
		`{"seq":1,"lineHash":""}`:                                     "the head of an audit log",
		`{"version":1,"patterns":[],"entries":[],"signature":{}}`:     "an integrity registry",
		"// mine\r\n{ /* all */ integrity: {}}":                       saved.Settings,
		"export KIWI_API_URL=http://127.0.0.1\n":                      "a key or a token",
		strings.Repeat("1a", 32) + "\n":                               "a key or a token",
		"-----BEGIN ":                                                 "a key or a token",
	} {
		if err := saved.Misplaced([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
