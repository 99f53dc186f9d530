// Sweep is the scheduled Lambda that seals what was accepted and left waiting.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/settings"
)

func main() {
	ctx, log := context.Background(), settings.Logger(os.Stdout)
	table, tableErr := settings.Table(ctx)
	ring, ringErr := settings.Ring(ctx)
	if err := errors.Join(tableErr, ringErr); err != nil {
		log.Error("the function can't start", "error", err)
		os.Exit(2)
	}
	lambda.Start(ledger.New(table, ring, log).Sweep)
}
