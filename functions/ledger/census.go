package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/functions/table"
)

// A Census counts each org's items, to find a commit that a backup holds only
// part of. Extending such a chain could seal a job twice, or leave a gap for good.
type Census map[string]*tally

type tally struct{ head, records, sealed, pending, pointers int64 }

// Add counts an item of a table that nobody is writing. It needs no data.
func (c Census) Add(item table.Item) {
	kind, rest, _ := strings.Cut(item.PK, "#")
	if kind == "INBOX" {
		rest = item.SK
	}
	org, _, _ := strings.Cut(rest, "#")
	of := func() *tally {
		if c[org] == nil {
			c[org] = new(tally)
		}
		return c[org]
	}
	switch {
	case kind == "HEAD":
		seq, _, _ := strings.Cut(item.Tag, ":")
		of().head, _ = strconv.ParseInt(seq, 10, 64) // a damaged one then disagrees with its records
	case kind == "REC":
		of().records++
	case kind == "CLAIM" && item.Tag == sealed:
		of().sealed++
	case kind == "CLAIM" && item.Tag == pending:
		of().pending++
	case kind == "INBOX":
		of().pointers++
	}
}

// Records returns how many an org's chain holds.
func (c Census) Records(org string) int64 {
	if c[org] == nil {
		return 0
	}
	return c[org].records
}

// Check names each org whose items contradict each other, but for those excepted.
func (c Census) Check(except ...string) error {
	var errs []error
	for _, org := range slices.Sorted(maps.Keys(c)) {
		t := c[org]
		if whole := t.head == t.records && t.records == t.sealed && t.pending == t.pointers; !whole && !slices.Contains(except, org) {
			errs = append(errs,
				fmt.Errorf("org %s has its head at seq %d, %d records and %d sealed claims, and %d waiting claims with %d in the inbox",
					org, t.head, t.records, t.sealed, t.pending, t.pointers))
		}
	}
	return errors.Join(errs...)
}
