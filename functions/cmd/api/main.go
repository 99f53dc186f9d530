// Api is the Lambda behind /api/v1.
package main

import (
	"context"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/tenant"
)

func main() {
	ctx, log := context.Background(), settings.Logger(os.Stdout)
	table, tableErr := settings.Table(ctx)
	ring, ringErr := settings.Ring(ctx)
	key, keyErr := settings.WebhookKey(ctx)
	settings.ExitOn(log, tableErr, ringErr, keyErr)
	chains := ledger.New(table, ring, log)
	tenants := tenant.New(table, chains)
	lambda.Start(apigw.Handle(api.New(tenants, tenants.WebhookSecrets(key), chains, forge.NewMatcher(table, chains, log), log)))
}
