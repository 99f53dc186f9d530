package views

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
)

// errMoved means that an item is not as of the cursor that was read before it.
var errMoved = errors.New("the view moved while it was read")

// A cursor is how far a view has got. The zero cursor is that of an empty view.
type cursor struct {
	seq int64
	// part counts the commits so far of the next record, which is unfinished.
	part int64
	// Put and Deleted hold, by part, the keys that the last commit wrote. A read can see a commit in part, and these tell.
	Put     map[string][]string `json:"put,omitempty"`
	Deleted map[string][]string `json:"deleted,omitempty"`
}

func (c cursor) tag() string {
	if c.part > 0 {
		return fmt.Sprint(c.seq, "+", c.part)
	}
	return strconv.FormatInt(c.seq, 10)
}

// cursorAt reads a tag. What is no number counts as zero.
func cursorAt(tag string) (c cursor) {
	seq, part, _ := strings.Cut(tag, "+")
	c.seq, _ = strconv.ParseInt(seq, 10, 64)
	c.part, _ = strconv.ParseInt(part, 10, 64)
	return c
}

func (c cursor) compare(other cursor) int {
	return cmp.Or(cmp.Compare(c.seq, other.seq), cmp.Compare(c.part, other.part))
}

func (c cursor) begun() bool { return c.compare(cursor{}) > 0 }

// check gives errMoved for an item that a later commit wrote, or that the cursor's own commit has yet to reach.
// A missing item is the zero one.
func (c cursor) check(k key, item table.Item) error {
	order := cursorAt(item.Tag).compare(c)
	if order > 0 || order < 0 && slices.Contains(c.Put[k.part], k.sk) || item.Tag != "" && slices.Contains(c.Deleted[k.part], k.sk) {
		return errMoved
	}
	return nil
}

// checkRange gives errMoved if the answer to q lacks an item that the cursor's own commit has yet to make.
func (c cursor) checkRange(part string, q table.Query, items []table.Item) error {
	for _, sk := range c.Put[part] {
		at, found := slices.BinarySearchFunc(items, sk, func(item table.Item, sk string) int { return orderOf(q)(item.SK, sk) })
		if !found && at < q.Limit && inRange(q, sk) {
			return errMoved
		}
	}
	return nil
}

// move returns the cursor after the edits of s, which add the records up to seq, and a commit of both that holds only while c does.
func (c cursor) move(s *state, seq int64) (cursor, []table.Write, error) {
	next := cursor{seq: seq, Put: map[string][]string{}, Deleted: map[string][]string{}}
	if seq == c.seq {
		next.part = c.part + 1
	}
	for k := range s.edited {
		written := next.Put
		if s.removed(k) {
			written = next.Deleted
		}
		written[k.part] = append(written[k.part], k.sk)
	}
	writes, err := s.writes(next.tag())
	if err != nil {
		return cursor{}, nil, err
	}
	unmoved := table.Condition{Absent: true}
	if c.begun() {
		unmoved = table.Condition{Tag: c.tag()}
	}
	data, err := json.Marshal(next)
	return next, append(writes, table.Write{Item: table.Item{Key: s.view.cursorKey(s.org), Tag: next.tag(), Data: data}, If: unmoved}), err
}

func (s *Store) cursor(ctx context.Context, v *view, org string) (c cursor, err error) {
	items, err := s.table.Get(ctx, v.cursorKey(org))
	item, found := items[v.cursorKey(org)]
	if err != nil || !found {
		return c, err
	}
	c = cursorAt(item.Tag)
	if !c.begun() || c.tag() != item.Tag || json.Unmarshal(item.Data, &c) != nil {
		return cursor{}, fmt.Errorf("%w: item %s can't be read", ledger.ErrDamaged, item.PK)
	}
	return c, nil
}

// checkWithin refuses a cursor past the chain's end, which must have been read after it.
func (c cursor) checkWithin(length int64) error {
	if c.seq > length {
		return fmt.Errorf("%w: a view is at seq %d, and the chain ends at %d", ledger.ErrDamaged, c.seq, length)
	}
	return nil
}
