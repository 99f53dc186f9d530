package tabletest

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/functions/table"
)

// Memory is a table with no I/O, so that tests can run it in virtual time.
type Memory struct {
	mu    sync.Mutex
	items map[table.Key]table.Item
	order map[string][]string // each partition's sorted SKs
}

// NewMemory returns an empty table.
func NewMemory() *Memory {
	return &Memory{items: map[table.Key]table.Item{}, order: map[string][]string{}}
}

func clone(item table.Item) table.Item {
	item.Data = bytes.Clone(item.Data)
	return item
}

// Get implements [table.Table].
func (m *Memory) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	found := map[table.Key]table.Item{}
	for _, key := range keys {
		if item, ok := m.items[key]; ok {
			found[key] = clone(item)
		}
	}
	return found, nil
}

// Range implements [table.Table].
func (m *Memory) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	walk, passed := slices.All(m.order[q.PK]), -1
	if q.Descending {
		walk, passed = slices.Backward(m.order[q.PK]), 1
	}
	var items []table.Item
	for _, sk := range walk {
		if len(items) == q.Limit {
			break
		}
		if c := strings.Compare(sk, q.After); strings.HasPrefix(sk, q.Prefix) && (q.After == "" || c == -passed) {
			items = append(items, clone(m.items[table.Key{PK: q.PK, SK: sk}]))
		}
	}
	return items, nil
}

// Commit implements [table.Table].
func (m *Memory) Commit(ctx context.Context, writes ...table.Write) error {
	if err := table.Validate(writes); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range writes {
		if old, ok := m.items[w.Key]; w.If.Absent && ok || w.If.Tag != "" && w.If.Tag != old.Tag {
			return table.ErrCondition
		}
	}
	for _, w := range writes {
		m.apply(w)
	}
	return nil
}

func (m *Memory) apply(w table.Write) {
	i, ok := slices.BinarySearch(m.order[w.PK], w.SK)
	switch {
	case w.Op == table.Put:
		m.items[w.Key] = clone(w.Item)
		if !ok {
			m.order[w.PK] = slices.Insert(m.order[w.PK], i, w.SK)
		}
	case w.Op == table.Delete && ok:
		delete(m.items, w.Key)
		m.order[w.PK] = slices.Delete(m.order[w.PK], i, i+1)
	}
}

// Force makes a write that [Memory.Commit] might refuse, as another writer of the table can.
func (m *Memory) Force(w table.Write) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.apply(w)
}

// DropExpired does now what a real table does some time after an item expires.
func (m *Memory) DropExpired() {
	for _, item := range m.Dump() {
		if !item.Expires.IsZero() && time.Now().After(item.Expires) {
			m.Force(table.Write{Op: table.Delete, Item: item})
		}
	}
}

// Dump returns every item, in order of key.
func (m *Memory) Dump() []table.Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	var items []table.Item
	for _, item := range m.items {
		items = append(items, clone(item))
	}
	slices.SortFunc(items, func(a, b table.Item) int { return cmp.Or(strings.Compare(a.PK, b.PK), strings.Compare(a.SK, b.SK)) })
	return items
}
