package server

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/sweep"
	"github.com/countersign/countersign/functions/views"
)

// roundTime bounds how long one org's backlog keeps the next round from the others.
const roundTime = 25 * time.Second

// sweepOften stands in for the scheduled function. It runs far more often, so it
// logs only the rounds that have something new to say.
func sweepOften(ctx context.Context, c Config, log *slog.Logger) {
	quiet := slog.New(warningsOnly{log.Handler()})
	chains := ledger.New(c.Table, c.Ring, quiet)
	merges, tenants, indexes := forge.NewMatcher(c.Table, chains, quiet), newTenants(c, chains), views.New(c.Table, chains)
	for setAside := 0; ; {
		round, cancel := context.WithTimeout(ctx, roundTime)
		report, err := sweep.Run(round, chains, merges, tenants, indexes)
		cancel()
		switch {
		case ctx.Err() != nil:
		case err != nil:
			log.Error("the sweep failed", "error", err)
		case report != ledger.Report{SetAside: setAside}:
			setAside = report.SetAside
			log.Info("sweep", "sealed", report.Sealed, "oldest_pending_seconds", report.OldestPendingSeconds, "set_aside", setAside)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(cmp.Or(c.SweepEvery, 3*time.Second)):
		}
	}
}

type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
