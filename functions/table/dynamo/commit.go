package dynamo

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/countersign/countersign/functions/table"
)

// Commit implements [table.Table]. A lone put or delete needs no transaction, which halves its cost.
func (t *Table) Commit(ctx context.Context, writes ...table.Write) error {
	if err := table.Validate(writes); err != nil {
		return err
	}
	actions := make([]types.TransactWriteItem, len(writes))
	for i, w := range writes {
		actions[i] = t.action(w)
	}
	var sent attempts
	var err error
	switch put, del := actions[0].Put, actions[0].Delete; {
	case len(actions) == 1 && put != nil:
		_, err = t.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: t.name, Item: put.Item, ConditionExpression: put.ConditionExpression,
			ExpressionAttributeNames: put.ExpressionAttributeNames, ExpressionAttributeValues: put.ExpressionAttributeValues,
		}, sent.watch)
	case len(actions) == 1 && del != nil:
		_, err = t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: t.name, Key: del.Key, ConditionExpression: del.ConditionExpression,
			ExpressionAttributeNames: del.ExpressionAttributeNames, ExpressionAttributeValues: del.ExpressionAttributeValues,
		}, sent.watch)
	default:
		// The SDK adds a request token and keeps it over its retries.
		_, err = t.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions}, sent.watch)
	}
	if err == nil {
		return nil
	}
	if kind := refusal(err); kind != nil && !sent.inDoubt {
		return fmt.Errorf("%w: %w", kind, err)
	}
	return fmt.Errorf("writing to the DynamoDB table %s: %w", *t.name, err)
}

func (t *Table) action(w table.Write) types.TransactWriteItem {
	var condition *string
	var names map[string]string
	var values attributes
	if w.If.Absent {
		condition = aws.String("attribute_not_exists(" + AttrPK + ")")
	} else if w.If.Tag != "" {
		condition, names, values = aws.String("#tag = :tag"), map[string]string{"#tag": attrTag}, attributes{":tag": text(w.If.Tag)}
	}
	switch w.Op {
	case table.Put:
		return types.TransactWriteItem{Put: &types.Put{
			TableName: t.name, Item: encode(w.Item),
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	case table.Delete:
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: t.name, Key: encodeKey(w.Key),
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	default:
		return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
			TableName: t.name, Key: encodeKey(w.Key),
			ConditionExpression: condition, ExpressionAttributeNames: names, ExpressionAttributeValues: values,
		}}
	}
}
