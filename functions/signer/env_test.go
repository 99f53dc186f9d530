package signer

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kms"
)

func TestFromEnv(t *testing.T) {
	private, b64 := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{0xfb}, 32)), base64.StdEncoding.EncodeToString
	seed, whole := b64(private.Seed()), b64(private)
	x := base64.RawURLEncoding.EncodeToString(private[32:])
	for _, test := range []struct {
		id, secret, retired, adopt string
		want                       string // the ring's keys, "kms", or part of the error
	}{
		{want: "[]"},
		{secret: seed, want: "[" + x + "]"},
		{secret: whole[:76] + "\r\n" + whole[76:] + "\n", want: "[" + x + "]"},
		{retired: " " + x + ", " + x + ",", want: "[" + x + "]"},
		{id: "alias/records", want: "kms"},
		{id: "1234abcd-12ab-34cd-56ef-1234567890ab\n", want: "kms"},
		{id: "arn:aws-us-gov:kms:us-gov-west-1:111122223333:key/mrk-1234", want: "kms"},
		{id: "alias/records", secret: seed, want: "keep one"},
		{id: seed, want: "belongs in KIWI_VER_SIGNING_KEY"},
		{id: " ", want: "not a KMS key"},
		{secret: " ", want: "0 bytes"},
		{secret: seed + "!", want: "not in standard base64"},
		{secret: seed[:40], want: "30 bytes"},
		{secret: b64(append(private.Seed(), private.Seed()...)), want: "second half"},
		{retired: x + "," + seed, want: "KIWI_VER_RETIRED_KEYS, entry 2"},
		{adopt: "sha256:" + strings.Repeat("a", 64) + ", " + seed, want: "KIWI_VER_ADOPT_UNSIGNED, entry 2"},
	} {
		env := map[string]string{EnvKMSKeyID: test.id, EnvSigningKey: test.secret, EnvRetiredKeys: test.retired, EnvAdopt: test.adopt}
		got := ""
		ring, err := FromEnv(func(name string) string { return env[name] }, func() (*kms.Client, error) {
			got = "kms"
			return nil, nil // any call would panic
		})
		if err != nil {
			got = err.Error()
		} else if got == "" {
			set, _ := ring.Set(t.Context())
			for _, key := range set {
				got += key.X()
			}
			got = "[" + got + "]"
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, seed[:8]) {
			t.Errorf("%q: got %q, want %q and no secret", env, got, test.want)
		}
	}
}
