package ledger

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/table"
)

const (
	// An org gets a few batches a turn, so that one org's flood can't starve another.
	batchesPerTurn = 4
	orgsAtOnce     = 8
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
	failed := map[string]error{}
	for progress := true; ; {
		waiting, err := l.waitingOrgs(ctx)
		if err != nil {
			return report, err
		}
		if progress && len(waiting) > 0 && work.Err() == nil {
			sealed := l.turn(work, waiting, failed)
			report.Sealed, progress = report.Sealed+sealed, sealed > 0
			continue
		}
		for _, first := range waiting {
			report.OldestPendingSeconds = max(report.OldestPendingSeconds, int64(first.age().Seconds()))
		}
		break
	}

	var err error
	if report.SetAside, err = l.countAside(ctx); err != nil {
		return report, err
	}
	l.log.InfoContext(ctx, "sweep", "sealed", report.Sealed, "oldest_pending_seconds", report.OldestPendingSeconds, "set_aside", report.SetAside)
	for _, cause := range failed {
		err = errors.Join(err, cause)
	}
	return report, err
}

// turn gives each org that has not failed one turn, and returns how many records it sealed.
func (l *Ledger) turn(ctx context.Context, orgs map[string]ticket, failed map[string]error) (sealed int) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(orgsAtOnce)
	for org := range orgs {
		mu.Lock()
		skip := failed[org] != nil
		mu.Unlock()
		if skip {
			continue
		}
		group.Go(func() error {
			n, err := l.sweepOrg(ctx, org)
			mu.Lock()
			defer mu.Unlock()
			if sealed += n; err != nil && ctx.Err() == nil {
				failed[org] = err
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in failed
	return sealed
}

// sweepOrg outwaits the lease of a holder that died, but not one that is being renewed.
func (l *Ledger) sweepOrg(ctx context.Context, org string) (int, error) {
	for range 3 {
		items, err := l.table.Get(ctx, leaseKey(org))
		if err != nil {
			return 0, err
		}
		current := leaseOf(org, items)
		if current.take(ctx, l.table, org) {
			s := &sealer{Ledger: l, org: org, lease: current, batches: batchesPerTurn}
			err := s.run(ctx)
			return s.sealed, err
		}
		if current.held() && !table.Sleep(ctx, time.Until(time.UnixMilli(current.Until+1))) {
			break
		}
	}
	return 0, nil
}

// waitingOrgs returns each org's oldest ticket, skipping from org to org so that a long inbox costs no more.
func (l *Ledger) waitingOrgs(ctx context.Context) (map[string]ticket, error) {
	orgs := map[string]ticket{}
	for shard := range inboxShards {
		for q := (table.Query{PK: inboxPK(shard), Limit: maxBatch}); ; {
			pointers, err := l.table.Range(ctx, q)
			if err != nil {
				return nil, err
			}
			for _, pointer := range pointers {
				org, rest, _ := strings.Cut(pointer.SK, "#")
				if first, seen := orgs[org]; !seen || parseTicket(rest).At < first.At {
					orgs[org] = parseTicket(rest)
				}
				q.After = org + "$" // the byte after '#'
			}
			if len(pointers) < q.Limit {
				break
			}
		}
	}
	return orgs, nil
}
