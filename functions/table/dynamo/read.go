package dynamo

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/table"
)

const (
	batchSize       = 100 // DynamoDB's limit
	parallelBatches = 8
	// maxStalls is how many answers in a row may process no key before a read gives up.
	maxStalls = 5
)

// Get implements [table.Table].
func (t *Table) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	var wanted []attributes
	seen := make(map[table.Key]bool, len(keys))
	for _, key := range keys {
		if !seen[key] && storable(key) {
			seen[key] = true
			wanted = append(wanted, encodeKey(key))
		}
	}
	var mu sync.Mutex
	found := make(map[table.Key]table.Item, len(wanted))
	group, ctx := tasks.WithContext(ctx)
	group.SetLimit(parallelBatches)
	for batch := range slices.Chunk(wanted, batchSize) {
		group.Go(func() error {
			stored, err := t.getBatch(ctx, batch)
			mu.Lock()
			defer mu.Unlock()
			for _, one := range stored {
				item := decode(one)
				found[item.Key] = item
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, t.readError(err)
	}
	return found, nil
}

func (t *Table) getBatch(ctx context.Context, keys []attributes) ([]attributes, error) {
	if len(keys) == 1 {
		out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: t.name, Key: keys[0], ConsistentRead: aws.Bool(true)})
		if err != nil || len(out.Item) == 0 {
			return nil, err
		}
		return []attributes{out.Item}, nil
	}
	var stored []attributes
	for stalls := 0; stalls < maxStalls; {
		out, err := t.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{*t.name: {Keys: keys, ConsistentRead: aws.Bool(true)}},
		})
		if err != nil {
			return nil, err
		}
		stored = append(stored, out.Responses[*t.name]...)
		left := out.UnprocessedKeys[*t.name].Keys
		if len(left) == 0 {
			return stored, nil
		}
		stalls++
		if len(left) < len(keys) {
			stalls = 0
		}
		keys = left
		if !table.Sleep(ctx, backoff(stalls)) {
			return nil, ctx.Err()
		}
	}
	return nil, fmt.Errorf("%w: %d keys stay unprocessed", table.ErrBusy, len(keys))
}

// Range implements [table.Table].
func (t *Table) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	if !storable(table.Key{PK: q.PK, SK: q.PK}) || q.Prefix != "" && !storable(table.Key{PK: q.PK, SK: q.Prefix}) {
		return nil, nil
	}
	in := dynamodb.QueryInput{
		TableName:                 t.name,
		ConsistentRead:            aws.Bool(true),
		ScanIndexForward:          aws.Bool(!q.Descending),
		KeyConditionExpression:    aws.String(AttrPK + " = :pk"),
		ExpressionAttributeValues: attributes{":pk": text(q.PK)},
	}
	// A query takes one condition on the sort key. After is one, and not a start key, because
	// no item need have it, and emulators ignore such a start key. The loop then minds the prefix.
	if bound := cmp.Or(q.After, q.Prefix); bound != "" {
		condition := AttrSK + " > :sk"
		if q.After == "" {
			condition = "begins_with(" + AttrSK + ", :sk)"
		} else if q.Descending {
			condition = AttrSK + " < :sk"
		}
		*in.KeyConditionExpression += " AND " + condition
		in.ExpressionAttributeValues[":sk"] = text(bound)
	}
	var found []table.Item
	for len(found) < q.Limit {
		in.Limit = aws.Int32(int32(min(q.Limit-len(found), math.MaxInt32)))
		out, err := t.client.Query(ctx, &in)
		if err != nil {
			return nil, t.readError(err)
		}
		for _, stored := range out.Items {
			item := decode(stored)
			if !strings.HasPrefix(item.SK, q.Prefix) {
				return found, nil
			}
			found = append(found, item)
		}
		// A short or even empty page may have a successor.
		in.ExclusiveStartKey = out.LastEvaluatedKey
		if len(in.ExclusiveStartKey) == 0 {
			break
		}
	}
	return found, nil
}

func (t *Table) readError(err error) error {
	if kind := refusal(err); kind != nil {
		err = fmt.Errorf("%w: %w", kind, err)
	}
	return fmt.Errorf("reading the DynamoDB table %s: %w", *t.name, err)
}
