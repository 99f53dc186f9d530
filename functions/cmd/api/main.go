// Api is the Lambda behind /api/v1.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/apigw"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/settings"
	"github.com/countersign/countersign/functions/tenant"
)

func main() {
	ctx, log := context.Background(), settings.Logger(os.Stdout)
	table, tableErr := settings.Table(ctx)
	ring, ringErr := settings.Ring(ctx)
	if err := errors.Join(tableErr, ringErr); err != nil {
		log.Error("the function can't start", "error", err)
		os.Exit(2)
	}
	lambda.Start(apigw.Handle(api.New(tenant.New(table), ledger.New(table, ring, log), log)))
}
