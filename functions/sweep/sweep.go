// Package sweep finishes the work that requests left behind.
package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/merge"
)

// Run seals waiting records and then links waiting merges, which need their
// jobs sealed. The merges get a third of the time however the sealing went.
func Run(ctx context.Context, l *ledger.Ledger, merges *merge.Matcher) (ledger.Report, error) {
	sealing := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		sealing, cancel = context.WithTimeout(ctx, time.Until(deadline)*2/3)
		defer cancel()
	}
	report, err := l.Sweep(sealing)
	return report, errors.Join(err, merges.Sweep(ctx))
}
