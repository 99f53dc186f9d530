// Package settings turns a process's environment into its table, keys and
// logger. Nothing here calls AWS, so an outage can't stop a start.
package settings

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/functions/tenant/vault"
)

// EnvTable names the DynamoDB table.
const EnvTable = "KIWI_TABLE"

// EnvWebhookKey names the symmetric KMS key that encrypts webhook secrets.
const EnvWebhookKey = "KIWI_WEBHOOK_KMS_KEY_ID"

// requestTimeout leaves time to try again within API Gateway's 30 seconds.
const requestTimeout = 5 * time.Second

// Logger returns a logger that writes JSON lines, the form that the stack's alarms read.
func Logger(w io.Writer) *slog.Logger { return slog.New(slog.NewJSONHandler(w, nil)) }

// ExitOn ends a function whose settings are wrong, naming every fault at once.
func ExitOn(log *slog.Logger, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		log.Error("the function can't start", "error", err)
		os.Exit(2)
	}
}

// Table returns the DynamoDB table that KIWI_TABLE names.
func Table(ctx context.Context) (table.Table, error) {
	name := strings.TrimSpace(os.Getenv(EnvTable))
	if name == "" {
		return nil, fmt.Errorf("%s is not set: set it to the name of the DynamoDB table, which is in the stack's AdminEnvironment output",
			EnvTable)
	}
	client, err := DynamoDB(ctx)
	if err != nil {
		return nil, err
	}
	return dynamo.New(client, name), nil
}

// Ring returns the keys that the KIWI_VER_* settings give.
func Ring(ctx context.Context) (signer.Ring, error) {
	return signer.FromEnv(os.Getenv, func() (*kms.Client, error) { return KMS(ctx) })
}

// WebhookKey returns the key that KIWI_WEBHOOK_KMS_KEY_ID names.
func WebhookKey(ctx context.Context) (vault.Key, error) {
	id := strings.TrimSpace(os.Getenv(EnvWebhookKey))
	if !signer.IsKMSKeyID(id) {
		return nil, fmt.Errorf("%s must be the id, ARN or alias/NAME of a symmetric KMS key, which encrypts webhook secrets", EnvWebhookKey)
	}
	client, err := KMS(ctx)
	if err != nil {
		return nil, err
	}
	return vault.KMS(client, id), nil
}

// DynamoDB returns a client from the usual AWS settings.
func DynamoDB(ctx context.Context) (*dynamodb.Client, error) {
	cfg, err := awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	return dynamodb.NewFromConfig(cfg), nil
}

// KMS returns a client from the usual AWS settings. It backs off briefly, because a signer holds a lease.
func KMS(ctx context.Context) (*kms.Client, error) {
	cfg, err := awsConfig(ctx)
	if err != nil {
		return nil, err
	}
	return kms.NewFromConfig(cfg, func(o *kms.Options) { o.Retryer = retry.AddWithMaxBackoffDelay(o.Retryer, 100*time.Millisecond) }), nil
}

var loaded struct {
	sync.Mutex
	config *aws.Config
}

// awsConfig loads the AWS settings once, so that all clients share credentials.
func awsConfig(ctx context.Context) (aws.Config, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.config == nil {
		// A batch signs in parallel; each of its connections is worth keeping.
		client := awshttp.NewBuildableClient().WithTimeout(requestTimeout).
			WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = 64 })
		cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
		if err != nil {
			return aws.Config{}, fmt.Errorf("reading the AWS settings: %w", err)
		}
		if cfg.Region == "" {
			return aws.Config{}, errors.New("no AWS region is set: set AWS_REGION")
		}
		loaded.config = &cfg
	}
	return *loaded.config, nil
}
