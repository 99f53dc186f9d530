package signer_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/signer"
)

// ringOf reads the settings of a deployment that signs with its nth key.
func ringOf(n byte, retired string) (signer.Ring, error) {
	seed := [32]byte{n}
	env := map[string]string{signer.EnvSigningKey: base64.StdEncoding.EncodeToString(seed[:]), signer.EnvRetiredKeys: retired}
	return signer.FromEnv(func(name string) string { return env[name] }, nil)
}

func rotate(t *testing.T, from byte, retired string) (string, error) {
	ring, err := ringOf(from, retired)
	if err != nil {
		t.Fatal(err)
	}
	next, _ := signer.Local([32]byte{from + 1}).Key(t.Context())
	return ring.Rotate(t.Context(), next, time.Unix(1_800_000_000, 0))
}

func TestTheListKeepsEveryKeyAndTheNewestStatements(t *testing.T) {
	var list string
	var err error
	for n := range byte(55) {
		list, err = rotate(t, n, list)
		if err != nil || len(list) > signer.MaxRetiredList {
			t.Fatalf("rotation %d gave %d bytes, %v", n+1, len(list), err)
		}
		ring, _ := ringOf(n+1, list)
		keys, err := ring.Set(t.Context())
		if err != nil || len(keys) != int(n)+2 || keys[0].Rotation == nil || n < 18 && len(ring.Statements) != int(n)+1 {
			t.Fatalf("rotation %d left %d keys and %d statements, %v", n+1, len(keys), len(ring.Statements), err)
		}
	}
	if _, err := rotate(t, 55, list); err == nil {
		t.Error("the list outgrew its limit")
	}
}

func TestStatementsMustLeadToTheSigningKey(t *testing.T) {
	once, _ := rotate(t, 0, "")
	twice, _ := rotate(t, 1, once)
	newest, _, _ := strings.Cut(twice, ",")
	bare, _, _ := strings.Cut(twice, ".")
	for list, want := range map[string]string{
		once:                  "does not name the signing key",
		bare + "," + once:     "a newer key has none",
		newest + "," + newest: "retired twice",
		twice[:len(twice)-4]:  "can't be read",
		newest + "," + strings.Replace(once, ".1800000000.", ".1800000001.", 1): "did not sign",
	} {
		if _, err := ringOf(2, list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", list, err, want)
		}
	}
}
