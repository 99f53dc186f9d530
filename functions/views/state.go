package views

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
)

// A key names one of a view's items. The items of a part lie together, in order of sk.
type key struct{ part, sk string }

// A state is one org's view: the stored items, under the edits of the records being folded.
// The sweep commits the edits, and a reader drops them. It is for one goroutine.
type state struct {
	*Store
	view *view
	org  string
	// asOf, unless nil, makes the read of an item from any other moment fail with errMoved.
	asOf *cursor
	// length is the chain's, for a reader.
	length int64
	// stored holds the data of the items that were read, and nil for those that are not there.
	stored map[key][]byte
	// values holds pointers to what was decoded, and edited marks those that are to be written.
	values map[key]any
	edited map[key]bool
}

func (s *Store) state(v *view, org string, asOf *cursor) *state {
	return &state{Store: s, view: v, org: org, asOf: asOf, stored: map[key][]byte{}, values: map[key]any{}, edited: map[key]bool{}}
}

func (s *state) tableKey(k key) table.Key { return table.Key{PK: s.view.pk(s.org, k.part), SK: k.sk} }

// load reads items in one call, which spares [get] and [edit] a call each.
func (s *state) load(ctx context.Context, keys ...key) error {
	wanted := map[table.Key]key{}
	for _, k := range keys {
		if _, have := s.stored[k]; !have {
			wanted[s.tableKey(k)] = k
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	items, err := s.table.Get(ctx, slices.Collect(maps.Keys(wanted))...)
	if err != nil {
		return err
	}
	for stored, k := range wanted {
		if err := s.keep(k, items[stored]); err != nil {
			return err
		}
	}
	return nil
}

func (s *state) keep(k key, item table.Item) error {
	if s.asOf != nil {
		if err := s.asOf.check(k, item); err != nil {
			return err
		}
	}
	s.stored[k] = item.Data
	return nil
}

// get returns an item's value, or nil if there is none. Only [edit] gives leave to change it.
func get[T any](ctx context.Context, s *state, k key) (*T, error) {
	if value, have := s.values[k].(*T); have {
		return value, nil
	}
	if err := s.load(ctx, k); err != nil || s.stored[k] == nil || s.removed(k) {
		return nil, err
	}
	value := new(T)
	if json.Unmarshal(s.stored[k], value) != nil {
		return nil, fmt.Errorf("%w: item %s can't be read", ledger.ErrDamaged, s.tableKey(k).PK)
	}
	s.values[k] = value
	return value, nil
}

// edit returns an item's value, or a new zero one, for a fold to change.
func edit[T any](ctx context.Context, s *state, k key) (*T, error) {
	value, err := get[T](ctx, s, k)
	if err != nil {
		return nil, err
	}
	if value == nil {
		value = new(T)
		s.values[k] = value
	}
	s.edited[k] = true
	return value, nil
}

// remove deletes an item. It stays edited, with no value.
func (s *state) remove(k key) {
	delete(s.values, k)
	s.edited[k] = true
}

func (s *state) removed(k key) bool { return s.edited[k] && s.values[k] == nil }

// keys returns those of a part that q selects, edits included. The items are then loaded. q.PK is not used.
func (s *state) keys(ctx context.Context, part string, q table.Query) ([]key, error) {
	q.PK = s.view.pk(s.org, part)
	limit := q.Limit
	for k := range s.edited {
		if k.part == part && s.removed(k) {
			q.Limit++
		}
	}
	items, err := s.table.Range(ctx, q)
	if err == nil && s.asOf != nil {
		err = s.asOf.checkRange(part, q, items)
	}
	if err != nil {
		return nil, err
	}
	var found []key
	for _, item := range items {
		k := key{part, item.SK}
		if err := s.keep(k, item); err != nil {
			return nil, err
		}
		found = append(found, k)
	}
	for k := range s.edited {
		if k.part == part && inRange(q, k.sk) {
			found = append(found, k)
		}
	}
	slices.SortFunc(found, func(a, b key) int { return orderOf(q)(a.sk, b.sk) })
	found = slices.DeleteFunc(slices.Compact(found), s.removed)
	return found[:min(len(found), limit)], nil
}

func orderOf(q table.Query) func(a, b string) int {
	if q.Descending {
		return func(a, b string) int { return strings.Compare(b, a) }
	}
	return strings.Compare
}

// inRange reports whether q selects an item, its limit aside.
func inRange(q table.Query, sk string) bool {
	return strings.HasPrefix(sk, q.Prefix) && (q.After == "" || orderOf(q)(sk, q.After) > 0)
}

// writes returns what stores the edits, under a tag.
func (s *state) writes(tag string) ([]table.Write, error) {
	var writes []table.Write
	for k := range s.edited {
		if s.removed(k) {
			writes = append(writes, table.Write{Op: table.Delete, Item: table.Item{Key: s.tableKey(k)}})
			continue
		}
		data, err := json.Marshal(s.values[k])
		if err != nil {
			return nil, err
		}
		writes = append(writes, table.Write{Item: table.Item{Key: s.tableKey(k), Tag: tag, Data: data}})
	}
	return writes, nil
}
