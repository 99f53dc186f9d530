// Package sweep finishes the work that requests left behind.
package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/views"
)

// Run seals waiting records and then links waiting merges, which need their jobs
// sealed. The merges get their part of ctx's time however the sealing went, and
// what is left over waits for the next run. Migrations and views come last, as no record waits for them.
func Run(ctx context.Context, l *ledger.Ledger, merges *forge.Matcher, tenants *tenant.Store, indexes *views.Store) (ledger.Report, error) {
	left := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		left = time.Until(deadline)
	}
	// Stopping short keeps a flood from timing the function out.
	ctx, cancel := context.WithTimeout(ctx, left*19/20)
	defer cancel()
	sealing, stop := context.WithTimeout(ctx, left*2/3)
	defer stop()
	report, err := l.Sweep(sealing)
	err = errors.Join(err, merges.Sweep(ctx))
	if ctx.Err() == nil {
		err = errors.Join(err, tenants.Migrate(ctx))
	}
	if ctx.Err() == nil {
		orgs, listErr := tenants.Orgs(ctx)
		err = errors.Join(err, listErr, indexes.Follow(ctx, orgs))
	}
	return report, err
}
