package verify

import (
	"crypto/rand"
	"crypto/sha256"
)

// A fingerprint stands for an id or a key. The zero one stands for none.
type fingerprint [8]byte

// fingerprints are salted afresh for each file, so nobody can search for two texts that share one.
type fingerprints struct{ salt [16]byte }

func newFingerprints() (f fingerprints) {
	_, _ = rand.Read(f.salt[:]) // it never fails
	return f
}

func (f fingerprints) of(text string) fingerprint {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(buffer[:0], f.salt[:]...), text...))
	return fingerprint(sum[:len(fingerprint{})])
}

const blockSize = 256

// blocks is a list that grows without being copied, so a long one never takes twice its size.
type blocks[T any] struct {
	all []*[blockSize]T
	len uint32
}

// push appends an item, and returns its index.
func (b *blocks[T]) push(item T) uint32 {
	if b.len%blockSize == 0 {
		b.all = append(b.all, new([blockSize]T))
	}
	*b.at(b.len) = item
	b.len++
	return b.len - 1
}

func (b *blocks[T]) at(i uint32) *T { return &b.all[i/blockSize][i%blockSize] }
