// Package dynamo is the table on Amazon DynamoDB.
package dynamo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/countersign/countersign/functions/table"
)

// An item's attributes. An empty tag, empty data and a zero expiry are left out.
const (
	AttrPK      = "pk"      // string, the partition key
	AttrSK      = "sk"      // string, the sort key
	AttrExpires = "expires" // number, Unix seconds: the time-to-live attribute
	attrTag     = "tag"     // string
	attrData    = "data"    // binary
)

type attributes = map[string]types.AttributeValue

// A Table is a [table.Table] on one DynamoDB table.
type Table struct {
	client *dynamodb.Client
	name   *string
}

// New returns the table of that name. It makes no call, and replaces the
// client's retry policy, which can sleep for seconds when throttled.
func New(client *dynamodb.Client, name string) *Table {
	retryer := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 4
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
	})
	return &Table{dynamodb.New(client.Options(), func(o *dynamodb.Options) { o.Retryer = retryer }), &name}
}

// backoff is a random pause of up to 25 ms, doubling with each attempt to 400 ms.
func backoff(attempt int) time.Duration {
	return rand.N(25 * time.Millisecond << min(max(attempt-1, 0), 4))
}

// Create makes the table, on demand and with expiry on, unless it is there already.
func Create(ctx context.Context, client *dynamodb.Client, name string) error {
	if err := create(ctx, client, &name); err != nil {
		return fmt.Errorf("creating the DynamoDB table %s: %w", name, err)
	}
	return nil
}

func create(ctx context.Context, client *dynamodb.Client, name *string) error {
	_, err := client.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:   name,
		BillingMode: types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: aws.String(AttrPK), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: aws.String(AttrSK), AttributeType: types.ScalarAttributeTypeS},
		},
		KeySchema: []types.KeySchemaElement{
			{AttributeName: aws.String(AttrPK), KeyType: types.KeyTypeHash},
			{AttributeName: aws.String(AttrSK), KeyType: types.KeyTypeRange},
		},
	})
	if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
		return err
	}
	waiter := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 200*time.Millisecond, 2*time.Second
	})
	if err := waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: name}, 2*time.Minute); err != nil {
		return err
	}
	_, err = client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName:               name,
		TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: aws.String(AttrExpires), Enabled: aws.Bool(true)},
	})
	if err != nil {
		// DynamoDB refuses to turn on what is on already.
		ttl, describeErr := client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: name})
		if describeErr == nil && ttl.TimeToLiveDescription != nil && aws.ToString(ttl.TimeToLiveDescription.AttributeName) == AttrExpires {
			return nil
		}
	}
	return err
}

// storable reports whether an item could have this key. The SDK would send
// invalid UTF-8 as U+FFFD, which names another item.
func storable(key table.Key) bool {
	fits := func(s string) bool { return s != "" && len(s) <= table.MaxKeySize && utf8.ValidString(s) }
	return fits(key.PK) && fits(key.SK)
}

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func encodeKey(key table.Key) attributes {
	return attributes{AttrPK: text(key.PK), AttrSK: text(key.SK)}
}

func encode(item table.Item) attributes {
	out := encodeKey(item.Key)
	if item.Tag != "" {
		out[attrTag] = text(item.Tag)
	}
	if len(item.Data) > 0 {
		out[attrData] = &types.AttributeValueMemberB{Value: item.Data}
	}
	if !item.Expires.IsZero() {
		out[AttrExpires] = &types.AttributeValueMemberN{Value: strconv.FormatInt(item.Expires.Unix(), 10)}
	}
	return out
}

func decode(in attributes) table.Item {
	read := func(name string) string {
		if s, ok := in[name].(*types.AttributeValueMemberS); ok {
			return s.Value
		}
		return ""
	}
	item := table.Item{Key: table.Key{PK: read(AttrPK), SK: read(AttrSK)}, Tag: read(attrTag)}
	if data, ok := in[attrData].(*types.AttributeValueMemberB); ok {
		item.Data = data.Value
	}
	if number, ok := in[AttrExpires].(*types.AttributeValueMemberN); ok {
		// A number that we didn't write reads as long expired.
		seconds, _ := strconv.ParseUint(number.Value, 10, 63)
		item.Expires = time.Unix(int64(seconds), 0).UTC()
	}
	return item
}
