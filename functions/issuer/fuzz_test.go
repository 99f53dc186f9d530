package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

// A token gets a 401 unless the issuer signed it, for this purpose, and it is still good.
func FuzzVerify(f *testing.F) {
	key, err := rsa.GenerateKey(rand.Reader, 1024) // small, since every input is signed
	if err != nil {
		f.Fatal(err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: "k"}}, nil)
	if err != nil {
		f.Fatal(err)
	}
	sign := func(tb testing.TB, claims string) string {
		signed, err := signer.Sign([]byte(claims))
		if err != nil {
			tb.Fatal(err)
		}
		token, err := signed.CompactSerialize()
		if err != nil {
			tb.Fatal(err)
		}
		return token
	}
	now, purpose := time.Unix(1_800_000_000, 0), tenant.Purpose{Org: "acme", KeyID: "key"}
	i := New("https://issuer.test", "plane.test", func() time.Time { return now })
	// The keys have just been fetched and the clock stands still, so nobody is asked for them.
	i.keys.asked = now
	i.keys.held.Store(&fetched{now, map[string]*rsa.PublicKey{"k": &key.PublicKey}})

	good := fmt.Sprintf(`{"iss":%q,"aud":%q,"exp":1800000001,"jti":"j","repository":"acme/shop","repository_id":"7"}`,
		i.url, wire.Audience(i.host, purpose.Org, purpose.KeyID))
	if _, err := i.Verify(f.Context(), sign(f, good), purpose); err != nil {
		f.Fatal(err)
	}
	f.Add(good, "eyJhbGciOiJSUzI1NiIsImtpZCI6ImsifQ.e30.AAAA")
	f.Fuzz(func(t *testing.T, claims, unsigned string) {
		accepts := func(token string, purpose tenant.Purpose) bool {
			id, err := i.Verify(t.Context(), token, purpose)
			if problem, ok := errors.AsType[*wire.Problem](err); err != nil && (!ok || problem.Status != http.StatusUnauthorized) {
				t.Fatal(err)
			}
			if err == nil && (id.Expires.Before(now) || id.TokenID == "" || id.RepoID <= 0 || id.Issuer != i.url) {
				t.Errorf("%s was accepted as %+v", claims, id)
			}
			return err == nil
		}
		if accepts(unsigned, purpose) {
			t.Errorf("nobody signed %q", unsigned)
		}
		token := sign(t, claims)
		if accepts(token, purpose) && accepts(token, tenant.Purpose{Org: "other", KeyID: purpose.KeyID}) {
			t.Errorf("%s serves two orgs", claims)
		}
	})
}
