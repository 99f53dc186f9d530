// Keys is the Lambda that publishes the key set. It can neither sign nor read the table.
package main

import (
	"context"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/lambda/settings"
)

func main() {
	log := settings.Logger(os.Stdout)
	ring, err := settings.Ring(context.Background())
	settings.ExitOn(log, err)
	lambda.Start(apigw.Handle(api.Keys(ring, log)))
}
