// Sweep is the scheduled Lambda that seals and links what was accepted and left waiting.
package main

import (
	"context"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/sweep"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/views"
)

func main() {
	ctx, log := context.Background(), settings.Logger(os.Stdout)
	table, tableErr := settings.Table(ctx)
	ring, ringErr := settings.Ring(ctx)
	settings.ExitOn(log, tableErr, ringErr)
	chains := ledger.New(table, ring, log)
	merges, tenants, indexes := forge.NewMatcher(table, chains, log), tenant.New(table, chains), views.New(table, chains)
	lambda.Start(func(ctx context.Context) (ledger.Report, error) {
		return sweep.Run(ctx, chains, merges, tenants, indexes)
	})
}
