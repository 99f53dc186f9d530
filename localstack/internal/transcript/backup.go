package transcript

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/countersign/countersign/functions/table/dynamo"
)

type item = map[string]types.AttributeValue

// backup copies every item of the table. The caller holds s.mu.
func (s *site) backup(name string) error {
	items := []item{}
	pages := dynamodb.NewScanPaginator(s.aws.DynamoDB(), &dynamodb.ScanInput{TableName: &s.aws.TableName})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		if err != nil {
			return err
		}
		items = append(items, page.Items...)
	}
	s.backups[name] = items
	return nil
}

// restore restarts the plane on a table that holds a backup and nothing else. The caller holds s.mu.
func (s *site) restore(name string) error {
	items, ok := s.backups[name]
	if !ok {
		return fmt.Errorf("there is no backup %q", name)
	}
	if err := s.stop(); err != nil {
		return err
	}
	ctx, db := context.Background(), s.aws.DynamoDB()
	if _, err := db.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &s.aws.TableName}); err != nil {
		return err
	}
	if err := dynamo.Create(ctx, db, s.aws.TableName); err != nil {
		return err
	}
	for _, it := range items {
		if _, err := db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &s.aws.TableName, Item: it}); err != nil {
			return err
		}
	}
	return s.start()
}
