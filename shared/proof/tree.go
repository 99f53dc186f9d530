// Package proof holds an org's Merkle tree, its signed checkpoints, and the
// proofs that tie records and older checkpoints to one.
//
// The tree is RFC 6962's. Leaf seq-1 is the 71 ASCII bytes of that record's hash.
package proof

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A Hash is a node of the tree. Its JSON is standard base64.
type Hash = tlog.Hash

// A Tree is all that is needed to extend a tree and give its root. The zero Tree is empty.
type Tree struct {
	Size int64
	// Frontier holds the roots of the complete subtrees, largest first.
	Frontier []Hash
}

// Valid reports whether the frontier fits the size.
func (t Tree) Valid() bool { return t.Size >= 0 && len(t.Frontier) == bits.OnesCount64(uint64(t.Size)) }

// ReadHashes serves tlog the frontier's hashes.
func (t Tree) ReadHashes(indexes []int64) ([]Hash, error) {
	hashes := make([]Hash, len(indexes))
	for i, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		if !t.Valid() || n%2 != 0 || n+1 != t.Size>>level {
			return nil, fmt.Errorf("tree hash %d is not on the frontier at size %d", index, t.Size)
		}
		hashes[i] = t.Frontier[bits.OnesCount64(uint64(n))]
	}
	return hashes, nil
}

// Append returns the tree with one more record, and the hashes that this completes, its leaf first.
func (t Tree) Append(recordHash string) (Tree, []Hash, error) {
	completed, err := tlog.StoredHashes(t.Size, []byte(recordHash), t)
	if err != nil {
		return Tree{}, nil, err
	}
	merged := len(completed) - 1
	return Tree{t.Size + 1, slices.Concat(t.Frontier[:len(t.Frontier)-merged], completed[merged:])}, completed, nil
}

// Root returns the tree's hash.
func (t Tree) Root() (Hash, error) { return tlog.TreeHash(t.Size, t) }

// Includes checks that the record with that hash is at seq in c's tree.
func (c Checkpoint) Includes(seq int64, recordHash string, path []Hash) error {
	if seq < 1 || seq > c.Size {
		return fmt.Errorf("the checkpoint covers %d records, so not seq %d", c.Size, seq)
	}
	if tlog.CheckRecord(path, c.Size, c.Root, seq-1, tlog.RecordHash([]byte(recordHash))) != nil {
		return fmt.Errorf("the proof doesn't place this record at seq %d under the checkpoint", seq)
	}
	return nil
}

// The ways in which a checkpoint can fail to extend an older one.
var (
	ErrRolledBack = errors.New("the chain was rolled back")
	ErrForked     = errors.New("the chain was forked or rewritten")
)

// Extends checks that c's tree starts with the whole of old's. No proof is
// needed, or allowed, when old is empty or of the same size.
func (c Checkpoint) Extends(old Checkpoint, path []Hash) error {
	switch {
	case c.Origin != old.Origin:
		return fmt.Errorf("%w: its origin was %q and is now %q", ErrForked, old.Origin, c.Origin)
	case c.Size < old.Size:
		return fmt.Errorf("%w: it held %d records and now holds %d", ErrRolledBack, old.Size, c.Size)
	case old.Size == 0 && len(path) == 0: // tlog refuses this size
		return nil
	case tlog.CheckTree(path, c.Size, c.Root, old.Size, old.Root) != nil:
		if old.Size == 1 {
			return fmt.Errorf("%w: its first record is not the one that it held before", ErrForked)
		}
		return fmt.Errorf("%w: its first %d records are not those that it held before", ErrForked, old.Size)
	}
	return nil
}
