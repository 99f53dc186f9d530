package dynamo

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/countersign/countersign/functions/table"
)

// Scan visits every item, in no order and without its data. Only the operator may call it.
func (t *Table) Scan(ctx context.Context, visit func(table.Item)) error {
	pages := dynamodb.NewScanPaginator(t.client, &dynamodb.ScanInput{
		TableName: t.name, ConsistentRead: aws.Bool(true), ProjectionExpression: aws.String("#p, #s, #t"),
		ExpressionAttributeNames: map[string]string{"#p": AttrPK, "#s": AttrSK, "#t": attrTag},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("scanning the DynamoDB table %s: %w", *t.name, err)
		}
		for _, item := range page.Items {
			visit(decode(item))
		}
	}
	return nil
}

// Protected reports whether the table has deletion protection, as every table that a stack uses has.
func (t *Table) Protected(ctx context.Context) (bool, error) {
	described, err := t.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: t.name})
	if err != nil {
		return false, fmt.Errorf("describing the DynamoDB table %s: %w", *t.name, err)
	}
	return aws.ToBool(described.Table.DeletionProtectionEnabled), nil
}

// Protect turns on what DynamoDB leaves off in a restored table: expiry,
// point-in-time recovery and deletion protection.
func (t *Table) Protect(ctx context.Context) error {
	err := create(ctx, t.client, t.name) // of a table that exists, this only turns on expiry
	if err == nil {
		_, err = t.client.UpdateContinuousBackups(ctx, &dynamodb.UpdateContinuousBackupsInput{
			TableName: t.name, PointInTimeRecoverySpecification: &types.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: aws.Bool(true)},
		})
	}
	if err == nil { // last, so that a table is protected only once all is done
		_, err = t.client.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: t.name, DeletionProtectionEnabled: aws.Bool(true)})
	}
	if err != nil {
		return fmt.Errorf("protecting the DynamoDB table %s: %w", *t.name, err)
	}
	return nil
}
