package keyset_test

import (
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"filippo.io/edwards25519"

	"github.com/countersign/countersign/shared/keyset"
)

// Implementations of Ed25519 differ on points with a part of small order, on a
// second encoding of R, and on an S past the group's order. Try each, and noise.
func TestVerdictsAreThoseOfTheStandardLibrary(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	scalar := func(wide []byte) *edwards25519.Scalar {
		if wide == nil {
			wide = make([]byte, 64)
			_, _ = random.Read(wide)
		}
		s, _ := edwards25519.NewScalar().SetUniformBytes(wide)
		return s
	}
	encoded, _ := hex.DecodeString("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
	orderEight, _ := new(edwards25519.Point).SetBytes(encoded)
	point := func(s *edwards25519.Scalar, torsion int) []byte {
		p := new(edwards25519.Point).ScalarBaseMult(s)
		for range torsion {
			p.Add(p, orderEight)
		}
		return p.Bytes()
	}
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	reversed := func(b []byte) []byte { b = slices.Clone(b); slices.Reverse(b); return b }
	identityAgain, _ := hex.DecodeString("eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f")

	verdicts := map[bool]int{}
	for i := range 8 * 8 * 6 {
		a, r, message := scalar(nil), scalar(nil), []byte{byte(i)}
		if i/64 >= 4 {
			r = edwards25519.NewScalar()
		}
		public, commitment := point(a, i%8), point(r, i/8%8)
		if i/64 == 5 {
			commitment = identityAgain
		}
		hash := sha512.Sum512(slices.Concat(commitment, public, message))
		s := edwards25519.NewScalar().MultiplyAdd(scalar(hash[:]), a, r).Bytes()
		pastOrder := reversed(new(big.Int).Add(new(big.Int).SetBytes(reversed(s)), order).FillBytes(make([]byte, 32)))
		noisy := slices.Concat(commitment, s)
		noisy[i%64] ^= 1 << (i % 7)

		key, err := keyset.New(public)
		if err != nil {
			t.Fatal(err)
		}
		for _, sig := range [][]byte{slices.Concat(commitment, s), slices.Concat(commitment, pastOrder), noisy, s, nil} {
			want := ed25519.Verify(public, message, sig)
			if verdicts[want]++; key.Verify(message, sig) != want {
				t.Fatalf("key %x, message %x, signature %x: crypto/ed25519 says %v", public, message, sig, want)
			}
		}
	}
	if verdicts[true] < 20 {
		t.Errorf("too few were valid to show anything: %v", verdicts)
	}
}
