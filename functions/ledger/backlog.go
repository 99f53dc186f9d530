package ledger

import (
	"context"
	"strings"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// Backlog returns one org's part of what [Ledger.Sweep] reports to the alarms.
func (l *Ledger) Backlog(ctx context.Context, org string) (wire.Backlog, error) {
	var backlog wire.Backlog
	prefix := org + "#"
	waiting, err := l.oldest(ctx, org, 1)
	if err != nil {
		return backlog, err
	}
	if len(waiting) > 0 {
		backlog.OldestPendingSeconds = int64(parseTicket(strings.TrimPrefix(waiting[0].SK, prefix)).age().Seconds())
	}
	notes, err := l.table.Range(ctx, table.Query{PK: asidePK, Prefix: prefix, Limit: wire.MaxOverviewEvents + 1})
	backlog.MoreSetAside = len(notes) > wire.MaxOverviewEvents
	for _, note := range notes[:min(len(notes), wire.MaxOverviewEvents)] {
		backlog.SetAside = append(backlog.SetAside, strings.TrimPrefix(note.SK, prefix))
	}
	return backlog, err
}
