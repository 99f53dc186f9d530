package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/table"
)

const (
	batchesPerTurn = 4
	sweepTime      = 45 * time.Second
	reportTime     = 3 * time.Second
)

// A Report says what a sweep did and what it left.
type Report struct {
	Sealed int `json:"sealed"`
	// OldestPendingSeconds is the age of the oldest draft still in the inbox.
	OldestPendingSeconds int64 `json:"oldest_pending_seconds"`
	SetAside             int   `json:"set_aside"`
}

// Sweep seals what writers left in the inbox, and logs the line that the alarms read.
func (l *Ledger) Sweep(ctx context.Context) (Report, error) {
	stop := time.Now().Add(sweepTime)
	if deadline, ok := ctx.Deadline(); ok && deadline.Add(-reportTime).Before(stop) {
		stop = deadline.Add(-min(reportTime, time.Until(deadline)/2))
	}
	work, cancel := context.WithDeadline(ctx, stop)
	defer cancel()

	var report Report
	var failures error
	waiting, err := l.waitingOrgs(ctx)
	if len(waiting) > 0 {
		var sealed atomic.Int64
		failures = turns.Take(work, slices.Collect(maps.Keys(waiting)), func(ctx context.Context, org string) (bool, error) {
			n, more, err := l.sweepOrg(ctx, org)
			sealed.Add(int64(n))
			return more, err
		})
		report.Sealed = int(sealed.Load())
		waiting, err = l.waitingOrgs(ctx)
	}
	for _, age := range waiting {
		report.OldestPendingSeconds = max(report.OldestPendingSeconds, int64(age.Seconds()))
	}
	if err == nil {
		report.SetAside, err = l.countAside(ctx)
	}
	if err == nil {
		l.log.InfoContext(ctx, "sweep", "sealed", report.Sealed, "oldest_pending_seconds", report.OldestPendingSeconds,
			"set_aside", report.SetAside)
	}
	return report, errors.Join(failures, err)
}

// sweepOrg is one org's turn. It outwaits the lease of a holder that died, but not one that is being renewed.
func (l *Ledger) sweepOrg(ctx context.Context, org string) (sealed int, more bool, err error) {
	for range 3 {
		items, err := l.table.Get(ctx, leaseKey(org))
		if err != nil {
			return 0, false, err
		}
		current := leaseOf(org, items)
		if current.take(ctx, l.table, org) {
			s := &sealer{Ledger: l, org: org, lease: current, batches: batchesPerTurn}
			err := s.run(ctx)
			if s.sealed > 0 && ctx.Err() != nil { // slow, but not stuck
				return s.sealed, true, nil
			}
			return s.sealed, s.released, err
		}
		if current.held() && !table.Sleep(ctx, time.Until(time.UnixMilli(current.Until+1))) {
			break
		}
	}
	return 0, false, nil
}

// waitingOrgs returns the age of each org's oldest draft, in those shards that it can read.
func (l *Ledger) waitingOrgs(ctx context.Context) (ages map[string]time.Duration, failures error) {
	ages = map[string]time.Duration{}
	for shard := range inboxShards {
		first, err := turns.Waiting(ctx, l.table, l.log, inboxPK(shard))
		failures = errors.Join(failures, err)
		for org, text := range first {
			ages[org] = max(ages[org], parseTicket(text).age())
		}
	}
	return ages, failures
}
