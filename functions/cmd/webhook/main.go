// Webhook is the Lambda that takes GitHub's merge and review events.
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
	receiver := forge.NewReceiver(tenant.New(table, chains).WebhookSecrets(key), forge.NewMatcher(table, chains, log))
	lambda.Start(apigw.Handle(api.Webhook(receiver.Receive, log)))
}
