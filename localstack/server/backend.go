package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/localstack/bolt"
)

const defaultTable = "countersign"

// requireEndpoint keeps --aws from making a table and a key in a real account by accident.
func requireEndpoint() error {
	if os.Getenv("AWS_ENDPOINT_URL") == "" && (os.Getenv("AWS_ENDPOINT_URL_DYNAMODB") == "" || os.Getenv("AWS_ENDPOINT_URL_KMS") == "") {
		return errors.New("--aws needs AWS_ENDPOINT_URL (or both AWS_ENDPOINT_URL_DYNAMODB and AWS_ENDPOINT_URL_KMS); " +
			"set it to where DynamoDB and KMS answer")
	}
	return nil
}

func (d dataDir) table(ctx context.Context, o Options) (table.Table, error) {
	if !o.AWS {
		return bolt.Open(d.path(tableFile))
	}
	client, err := settings.DynamoDB(ctx)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(strings.TrimSpace(os.Getenv(settings.EnvTable)), defaultTable)
	if err := dynamo.Create(ctx, client, name); err != nil {
		return nil, fmt.Errorf("%w; check that DynamoDB answers at AWS_ENDPOINT_URL", err)
	}
	return dynamo.New(client, name), nil
}

// settingsRing returns the keys that the settings give.
func settingsRing(ctx context.Context, o Options) (signer.Ring, error) {
	ring, err := settings.Ring(ctx)
	if err == nil && o.Unsigned && ring.Signer != nil {
		err = fmt.Errorf("--unsigned contradicts %s or %s; drop the flag or unset the key", signer.EnvSigningKey, signer.EnvKMSKeyID)
	}
	return ring, err
}

// ring adds to the settings' keys what the folder knows. Failing a key there, that
// is the folder's own, which is on disk before it signs anything.
func (d dataDir) ring(ctx context.Context, c Config, o Options) (signer.Ring, error) {
	ring := c.Ring
	adopted, err := d.adopted(ctx, c, o)
	ring.Adopted = append(ring.Adopted, adopted...)
	if err != nil || o.Unsigned || ring.Signer != nil {
		return ring, err
	}
	return d.withOwnKey(ctx, ring, o)
}

// webhookKey returns the key that the settings give or, failing that, the folder's own.
func (d dataDir) webhookKey(ctx context.Context, o Options) (vault.Key, error) {
	if os.Getenv(settings.EnvWebhookKey) != "" {
		return settings.WebhookKey(ctx)
	}
	if o.AWS {
		client, err := settings.KMS(ctx)
		if err != nil {
			return nil, err
		}
		id, err := d.keep(webhookKMSKeyFile, func() (string, error) { return vault.CreateKMSKey(ctx, client) })
		if err != nil {
			return nil, fmt.Errorf("%w; check that KMS answers at AWS_ENDPOINT_URL", err)
		}
		return vault.KMS(client, id), nil
	}
	text, err := d.keep(webhookKeyFile, randomKey(vault.KeySize))
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(key) != vault.KeySize {
		return nil, fmt.Errorf("%s does not hold a key in base64; restore it, "+
			"or delete it and run `countersign org webhook-secret` again for each org", d.path(webhookKeyFile))
	}
	return vault.Local([vault.KeySize]byte(key)), nil
}

func randomKey(size int) func() (string, error) {
	return func() (string, error) {
		key := make([]byte, size)
		rand.Read(key)
		return base64.StdEncoding.EncodeToString(key), nil
	}
}
