package turns

import (
	"context"
	"log/slog"
	"strings"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// Waiting reads a partition whose sort keys are org#rest, and returns the first
// rest of each org. It skips from org to org, so a long queue costs no more than
// a short one. It drops any item that names no org.
func Waiting(ctx context.Context, t table.Table, log *slog.Logger, pk string) (map[string]string, error) {
	first := map[string]string{}
	for q := (table.Query{PK: pk, Limit: 32}); ; {
		items, err := t.Range(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			org, rest, found := strings.Cut(item.SK, "#")
			if !found || !record.ValidID(org) {
				q.After = item.SK
				DropStray(ctx, t, log, item.Key)
				continue
			}
			if _, seen := first[org]; !seen {
				first[org] = rest
			}
			q.After = org + "$" // the byte after '#'
		}
		if len(items) < q.Limit {
			return first, nil
		}
	}
}

// DropStray removes an item from a queue in which it has no meaning, and reports whether it is gone.
func DropStray(ctx context.Context, t table.Table, log *slog.Logger, key table.Key) bool {
	err := table.CommitWhenFree(ctx, t, table.Write{Op: table.Delete, Item: table.Item{Key: key}})
	log.ErrorContext(ctx, "the table held an item that the control plane did not write; find out who else writes to it",
		"pk", key.PK, "sk", key.SK, "removed", err == nil)
	return err == nil
}
