package merge

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/table"
)

const mergesAtOnce = 8

// Sweep matches the merges that are due, and forgets those that are settled. One
// that fails holds up no other, and the order is random so that none always comes last.
func (m *Matcher) Sweep(ctx context.Context) error {
	var due []table.Item
	for q := (table.Query{PK: duePK, Limit: 1000}); ; q.After = due[len(due)-1].SK {
		items, err := m.table.Range(ctx, q)
		if err != nil {
			return err
		}
		if due = append(due, items...); len(items) < q.Limit {
			break
		}
	}
	var group errgroup.Group
	group.SetLimit(mergesAtOnce)
	for _, i := range rand.Perm(len(due)) {
		group.Go(func() error { return m.settle(ctx, due[i]) })
	}
	return group.Wait()
}

func (m *Matcher) settle(ctx context.Context, due table.Item) error {
	var mark marker
	_ = json.Unmarshal(due.Data, &mark) // a damaged one has waited long enough
	waited := time.Now().Unix() > mark.Until
	if id, ok := parsePullID(due.SK); ok {
		if complete, err := m.link(ctx, id); err != nil || !complete || !waited {
			return err
		}
	}
	err := table.CommitWhenFree(ctx, m.table, table.Write{Op: table.Delete, Item: table.Item{Key: due.Key}, If: table.Condition{Tag: due.Tag}})
	if errors.Is(err, table.ErrCondition) { // it fell due again meanwhile
		return nil
	}
	return err
}
