package tables_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/awstest"
)

func TestKMSFollowsAnAlias(t *testing.T) {
	cloud := awstest.Start(t)
	second, err := signer.CreateKMSKey(t.Context(), cloud.KMS())
	if err != nil {
		t.Fatal(err)
	}
	s, message := signer.KMS(cloud.KMS(), "alias/records"), []byte("message")
	for _, arn := range []string{cloud.KeyARN, second} {
		want, err := signer.KMS(cloud.KMS(), arn).Key(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		cloud.SetAlias("alias/records", arn)
		cloud.ResetCalls()
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				if key, sig, err := s.Sign(t.Context(), message); err != nil || key.ID != want.ID || !ed25519.Verify(want.Public, message, sig) {
					t.Errorf("got key %s and %v, want a signature by %s", key.ID, err, want.ID)
				}
			})
		}
		wg.Wait()
		if key, err := s.Key(t.Context()); key.ID != want.ID || len(cloud.Calls()) != 11 {
			t.Errorf("got key %s and %v after %v; want %s after ten signatures and one fetch", key.ID, err, cloud.Calls(), want.ID)
		}
	}
}

func TestKMSRecovers(t *testing.T) {
	cloud := awstest.Start(t)
	s := cloud.Ring().Signer
	for _, down := range []bool{true, false} {
		cloud.FailKMS(down)
		_, keyErr := s.Key(t.Context())
		if _, _, err := s.Sign(t.Context(), make([]byte, 4096)); (err != nil) != down || (keyErr != nil) != down {
			t.Errorf("down %t: got %v and %v", down, keyErr, err)
		}
	}
	if _, _, err := s.Sign(t.Context(), make([]byte, 4097)); err == nil {
		t.Error("a message over the limit was signed")
	}
}

func TestKMSAnswersAreChecked(t *testing.T) {
	private, b64 := ed25519.NewKeyFromSeed(make([]byte, 32)), base64.StdEncoding.EncodeToString
	good, _ := x509.MarshalPKIXPublicKey(private.Public())
	weak, _ := x509.MarshalPKIXPublicKey(make(ed25519.PublicKey, 32))
	for want, public := range map[string][]byte{"doesn't verify": good, "weak": weak, "not Ed25519": []byte("other")} {
		wrong := b64(ed25519.Sign(private, []byte("another message")))
		config, _ := script(t, ok(`{"KeyId":"arn","Signature":"`+wrong+`","PublicKey":"`+b64(public)+`"}`))
		_, sig, err := signer.KMS(kms.NewFromConfig(config), "arn").Sign(t.Context(), []byte("message"))
		if sig != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %x and %v, want %q", sig, err, want)
		}
	}
}
