// Api is the Lambda behind /api/v1.
package main

import (
	"context"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/issuer"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/views"
)

func main() {
	ctx, log := context.Background(), settings.Logger(os.Stdout)
	table, tableErr := settings.Table(ctx)
	ring, ringErr := settings.Ring(ctx)
	key, keyErr := settings.WebhookKey(ctx)
	issuerURL, host, issuerErr := settings.Issuer()
	settings.ExitOn(log, tableErr, ringErr, keyErr, issuerErr)
	chains := ledger.New(table, ring, log)
	tenants := tenant.New(table, chains)
	merges, identities := forge.NewMatcher(table, chains, log), issuer.New(issuerURL, host, time.Now)
	lambda.Start(apigw.Handle(api.New(tenants, tenants.WebhookSecrets(key), chains, merges, views.New(table, chains), identities, log)))
}
