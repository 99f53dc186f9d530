package verifier

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

func TestAdviceComesFromHintAndNotFromTheLibrary(t *testing.T) {
	key := recordtest.Key("plane")
	check := func(lines ...string) error {
		_, err := verify.Stream(strings.NewReader(strings.Join(lines, "\n")), verify.Options{Keys: keyset.Set{recordtest.Public(key)}})
		return err
	}
	_, hostList := keyset.Read(strings.NewReader(`[{"daemon_id":"d","public_key":""}]`))
	for want, err := range map[string]error{
		"--after 2":          check((&recordtest.Chain{Key: key}).Jobs("acme", 4)[2:]...),
		"--allow-unsigned":   check((&recordtest.Chain{}).Jobs("acme", 1)...),
		"Fetch the record":   check(string(recordtest.Attest(recordtest.Job("acme", "job")).Doc.Bytes())),
		"jq -c":              check("[{}]"),
		"countersign export": check(`{"records":[],"next":null}`),
		"audit verify":       check(`{"ts":"","action":"a","prev":"","hash":""}`),
		"hosts list --keys":  hostList,
	} {
		if hint := Hint(fmt.Errorf("wrapped: %w", err)); !strings.Contains(hint, want) || strings.Contains(err.Error(), want) {
			t.Errorf("%v has the hint %q; want %q there alone", err, hint, want)
		}
	}
	for _, err := range []error{nil, errors.New("other"), check("")} {
		if hint := Hint(err); hint != "" {
			t.Errorf("%v has the hint %q", err, hint)
		}
	}
}
