package keyset_test

import (
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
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
	reversed := func(b []byte) []byte {
		b = slices.Clone(b)
		slices.Reverse(b)
		return b
	}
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
			verdicts[want]++
			if key.Verify(message, sig) != want {
				t.Fatalf("key %x, message %x, signature %x: crypto/ed25519 says %v", public, message, sig, want)
			}
		}
	}
	if verdicts[true] < 20 {
		t.Errorf("too few were valid to show anything: %v", verdicts)
	}
}

func TestEveryKeyOfSmallOrderIsRefused(t *testing.T) {
	encoded, _ := hex.DecodeString("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
	orderEight, _ := new(edwards25519.Point).SetBytes(encoded)
	identityAgain, _ := hex.DecodeString("eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f")
	weak, p := [][]byte{identityAgain}, edwards25519.NewIdentityPoint()
	for range 8 {
		weak = append(weak, p.Add(p, orderEight).Bytes())
	}
	for _, public := range weak {
		if _, err := keyset.New(public); err == nil {
			t.Errorf("key %x was accepted", public)
		}
	}
}

// More keys than stay prepared, so that checks meet evictions.
func TestKeysAreNotConfusedUnderLoad(t *testing.T) {
	const n = 1100
	random, message := rand.NewChaCha8([32]byte{2}), []byte("message")
	keys, sigs := make([]keyset.Key, n), make([][]byte, n)
	for i := range n {
		seed := make([]byte, ed25519.SeedSize)
		_, _ = random.Read(seed)
		private := ed25519.NewKeyFromSeed(seed)
		key, err := keyset.New([]byte(private[ed25519.SeedSize:]))
		if err != nil {
			t.Fatal(err)
		}
		keys[i], sigs[i] = key, ed25519.Sign(private, message)
	}
	var checkers sync.WaitGroup
	for first := range 4 {
		checkers.Go(func() {
			for i := first; i < n; i += 4 {
				if !keys[i].Verify(message, sigs[i]) || keys[i].Verify(message, sigs[(i+1)%n]) {
					t.Errorf("key %d gave a wrong verdict", i)
				}
			}
		})
	}
	checkers.Wait()
}
