package ledger

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

func TestFrontierGivesTheWholeTree(t *testing.T) {
	var h head
	var all []tlog.Hash
	whole := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, all[i])
		}
		return hashes, nil
	})
	for n := range int64(300) {
		leaf := fmt.Sprint("leaf", n)
		want, _ := tlog.StoredHashes(n, []byte(leaf), whole)
		all = append(all, want...)
		next, got, err := h.extend(leaf)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("record %d stores %v, want %v (%v)", n+1, got, want, err)
		}
		h = next
		wantRoot, _ := tlog.TreeHash(n+1, whole)
		if root, err := tlog.TreeHash(h.Seq, h); err != nil || root != wantRoot {
			t.Fatalf("size %d: root %v, want %v (%v)", n+1, root, wantRoot, err)
		}
	}
}
