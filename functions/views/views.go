// Package views keeps what the dashboard and `countersign jobs` ask of a chain: lists, searches and totals.
//
// A view is made from sealed records alone, by the sweep, so it costs the write path nothing and can always be made again.
// Each commit of a view's items also moves its cursor, so a record counts exactly once. A reader folds in the few records
// past the cursor itself, and so sees the chain as it is now.
package views

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
)

// The views' items. Only their cursors are a stored format: a view whose items change takes a new name, and starts again at seq 1.
//
//	PK                     SK           tag     data
//	VIEW#org#name          -            seq     cursor
//	VIEW#org#name#part     the view's   seq     JSON
//
// The seq is the last that the view held when the item was written. "12+3" is the third commit of an unfinished 13.

// errUnfinished is a fold's answer to more work than it does at once. Given one record, it has done a part and noted the rest in
// its items: the sweep commits those, and gives it that record again. Given several, its edits are dropped.
var errUnfinished = errors.New("the fold is unfinished")

// A view turns records into items.
type view struct {
	// name ends in a version, as "jobs.1" does.
	name string
	// fold takes the next records, in order of seq. It must take any sealed record, and edit at most 99 items for one.
	// It may be given the same records again, with a new state, and must not change them.
	fold func(ctx context.Context, s *state, records []Record) error
}

// all are the views that the sweep keeps.
var all = []*view{
	changesView,
	jobsView,
	hostsView,
	totalsView,
}

func (v *view) pk(org string, part ...string) string {
	return strings.Join(append([]string{"VIEW", org, v.name}, part...), "#")
}

func (v *view) cursorKey(org string) table.Key { return table.Key{PK: v.pk(org), SK: "-"} }

// A Store keeps and reads every org's views. It is safe for concurrent use, and any number may share one table.
type Store struct {
	table  table.Table
	chains *ledger.Ledger
	views  []*view
	// reached has, by org, the seq at which this store last saw all the views up to date. It spares an idle sweep their cursors.
	reached sync.Map
}

// New returns the views of those chains.
func New(t table.Table, chains *ledger.Ledger) *Store {
	return &Store{table: t, chains: chains, views: all}
}

// Owns reports whether an item is a view's. With all of those deleted, the sweep makes the views again.
func Owns(k table.Key) bool { return strings.HasPrefix(k.PK, "VIEW#") }
