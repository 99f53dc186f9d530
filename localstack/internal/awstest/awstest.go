// Package awstest gives tests DynamoDB and KMS on one loopback endpoint, for the real AWS SDK to call.
//
// DynamoDB is kumo, in this process, or the moto server at COUNTERSIGN_TEST_DYNAMODB_URL.
// KMS is served here, because no emulator signs with Ed25519.
package awstest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/functions/tenant/vault"
)

const (
	region = "us-east-1"
	dummy  = "test"
)

// An AWS is an endpoint with a fresh table and fresh keys.
type AWS struct {
	URL       string
	TableName string
	// KeyARN signs records, and WebhookKeyARN encrypts webhook secrets.
	KeyARN, WebhookKeyARN string

	server   *httptest.Server
	dynamoDB http.Handler
	keys     keyStore

	mu        sync.Mutex
	calls     []Call
	intercept func(Call) Fault
}

// Start returns an endpoint that lasts until the test ends.
func Start(t testing.TB) *AWS {
	t.Helper()
	a, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	return a
}

// New is [Start] for TestMain. The caller must call [AWS.Close].
func New() (*AWS, error) {
	backend, err := dynamoDB()
	if err != nil {
		return nil, err
	}
	a := &AWS{TableName: "countersign-" + rand.Text(), dynamoDB: backend}
	a.server = httptest.NewServer(http.HandlerFunc(a.serve))
	a.URL = a.server.URL
	a.KeyARN, err = signer.CreateKMSKey(context.Background(), a.KMS())
	if err == nil {
		a.WebhookKeyARN, err = vault.CreateKMSKey(context.Background(), a.KMS())
	}
	if err := errors.Join(err, dynamo.Create(context.Background(), a.DynamoDB(), a.TableName)); err != nil {
		a.server.Close()
		return nil, err
	}
	a.ResetCalls()
	return a, nil
}

// Close drops the table and stops the endpoint.
func (a *AWS) Close() {
	a.Intercept(nil)
	// The emulator outlives us, and a leftover table would only slow it.
	_, _ = a.DynamoDB().DeleteTable(context.Background(), &dynamodb.DeleteTableInput{TableName: &a.TableName})
	a.server.Close()
}

// Env returns the NAME=value settings that point a program at this endpoint,
// its table and its keys, and away from the user's own AWS account.
func (a *AWS) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + dummy,
		"AWS_SECRET_ACCESS_KEY=" + dummy,
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=/dev/null",
		"AWS_SHARED_CREDENTIALS_FILE=/dev/null",
		"AWS_REGION=" + region,
		"AWS_ENDPOINT_URL=" + a.URL,
		"AWS_ENDPOINT_URL_DYNAMODB=" + a.URL,
		"AWS_ENDPOINT_URL_KMS=" + a.URL,
		"AWS_EC2_METADATA_DISABLED=true",
		settings.EnvTable + "=" + a.TableName,
		signer.EnvKMSKeyID + "=" + a.KeyARN,
		settings.EnvWebhookKey + "=" + a.WebhookKeyARN,
	}
}

// Config returns SDK settings for a loopback endpoint: dummy credentials, and retries that hardly pause.
func Config(url string) aws.Config {
	return aws.Config{
		Region:       region,
		BaseEndpoint: &url,
		Credentials:  credentials.NewStaticCredentialsProvider(dummy, dummy, ""),
		Retryer:      func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}
}

// DynamoDB returns a new client of the endpoint.
func (a *AWS) DynamoDB() *dynamodb.Client { return dynamodb.NewFromConfig(Config(a.URL)) }

// KMS returns a new client of the endpoint.
func (a *AWS) KMS() *kms.Client { return kms.NewFromConfig(Config(a.URL)) }

// Table returns the table, through a new client.
func (a *AWS) Table() table.Table { return dynamo.New(a.DynamoDB(), a.TableName) }

// Ring returns a ring that signs with the key, through a new client.
func (a *AWS) Ring() signer.Ring { return signer.Ring{Signer: signer.KMS(a.KMS(), a.KeyARN)} }

// WebhookKey returns the key for webhook secrets, through a new client.
func (a *AWS) WebhookKey() vault.Key { return vault.KMS(a.KMS(), a.WebhookKeyARN) }
