// Package tables_test holds every table to one contract, and the DynamoDB table and KMS signer to AWS's protocol.
package tables_test

import (
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/localstack/bolt"
	"github.com/countersign/countersign/localstack/internal/awstest"
)

func TestMemory(t *testing.T) {
	tabletest.Run(t, func(*testing.T) table.Table { return tabletest.NewMemory() })
}

func TestDynamoDB(t *testing.T) {
	tabletest.Run(t, func(t *testing.T) table.Table { return awstest.Start(t).Table() })
}

func TestBolt(t *testing.T) {
	tabletest.Run(t, func(t *testing.T) table.Table {
		db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := db.Close(); err != nil {
				t.Error(err)
			}
		})
		return db
	})
}
