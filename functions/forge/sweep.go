package forge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/table"
)

const itemsPerTurn = 8

// Sweep seals the records that requests left, matches the merges that are due, and forgets those that are settled.
// One that fails holds up no other.
func (m *Matcher) Sweep(ctx context.Context) error {
	records, merges := tasks.New(), tasks.New()
	records.Go(func() error { return m.workThrough(ctx, unsealedPK, m.sealStored) })
	merges.Go(func() error { return m.workThrough(ctx, duePK, m.settle) })
	return errors.Join(merges.Wait(), records.Wait())
}

// workThrough has each org's items of one partition finished in turns.
func (m *Matcher) workThrough(ctx context.Context, pk string, finish func(context.Context, table.Item) error) error {
	waiting, err := turns.Waiting(ctx, m.table, m.log, pk)
	if err != nil {
		return err
	}
	backlogs := map[string]*backlog{}
	for org := range waiting {
		backlogs[org] = &backlog{next: table.Query{PK: pk, Prefix: org + "#", Limit: 1000}}
	}
	return turns.Take(ctx, slices.Collect(maps.Keys(waiting)), func(ctx context.Context, org string) (bool, error) {
		due, more, err := backlogs[org].take(ctx, m.table)
		group := tasks.New()
		for _, item := range due {
			group.Go(func() error { return finish(ctx, item) })
		}
		return more, cmp.Or(err, group.Wait())
	})
}

// A backlog is one org's items, read a page at a time.
type backlog struct {
	next     table.Query
	page     []table.Item
	lastPage bool
}

// take returns one turn's items. Their order is random, so that none always comes last.
func (b *backlog) take(ctx context.Context, t table.Table) (due []table.Item, more bool, err error) {
	if len(b.page) == 0 {
		b.page, err = t.Range(ctx, b.next)
		if err != nil || len(b.page) == 0 {
			return nil, false, err
		}
		b.next.After, b.lastPage = b.page[len(b.page)-1].SK, len(b.page) < b.next.Limit
		rand.Shuffle(len(b.page), func(i, j int) { b.page[i], b.page[j] = b.page[j], b.page[i] })
	}
	n := min(itemsPerTurn, len(b.page))
	due, b.page = b.page[:n], b.page[n:]
	return due, len(b.page) > 0 || !b.lastPage, nil
}

func (m *Matcher) settle(ctx context.Context, due table.Item) error {
	id, ok := parsePullID(due.SK)
	if !ok {
		turns.DropStray(ctx, m.table, m.log, due.Key)
		return nil
	}
	var mark marker
	_ = json.Unmarshal(due.Data, &mark) // a damaged one has waited long enough
	waited := mark.over()
	if complete, err := m.link(ctx, id); err != nil || !complete || !waited {
		return err
	}
	err := table.CommitWhenFree(ctx, m.table, table.Write{Op: table.Delete, Item: table.Item{Key: due.Key}, If: table.Unchanged(due)})
	if errors.Is(err, table.ErrCondition) { // it fell due again meanwhile
		return nil
	}
	return err
}
