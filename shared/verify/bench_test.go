package verify_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

func BenchmarkStream(b *testing.B) {
	b.Run("baseline, one signature", func(b *testing.B) {
		for sig := ed25519.Sign(planeKey, nil); b.Loop(); {
			ed25519.Verify(keys[0].Public, nil, sig)
		}
	})
	chain := file((&recordtest.Chain{Key: planeKey}).Jobs("acme", 1000)...)
	b.Run("1000 records", func(b *testing.B) {
		b.SetBytes(int64(len(chain)))
		b.ReportAllocs()
		for b.Loop() {
			if _, err := verify.Stream(strings.NewReader(chain), verify.Options{Keys: keys}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
