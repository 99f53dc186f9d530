package table

import (
	"context"
	"iter"
)

// Pages yields all that a query selects, q.Limit items at a time. It ends after an error.
func Pages(ctx context.Context, t Table, q Query) iter.Seq2[[]Item, error] {
	return func(yield func([]Item, error) bool) {
		for {
			items, err := t.Range(ctx, q)
			if err == nil && len(items) == 0 || !yield(items, err) || err != nil || len(items) < q.Limit {
				return
			}
			q.After = items[len(items)-1].SK
		}
	}
}
