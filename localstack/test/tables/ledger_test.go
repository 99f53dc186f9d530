package tables_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/bolt"
	"github.com/countersign/countersign/localstack/internal/awstest"
)

func TestBurstOnDynamoDB(t *testing.T) {
	aws, writers := awstest.Start(t), 64
	if os.Getenv(awstest.EnvMoto) != "" {
		writers = 8 // it answers a few dozen calls a second
	}
	ledgertest.Burst(t, aws.Table(), aws.Ring(), "acme", writers)
}

func TestBurstOnBolt(t *testing.T) {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ledgertest.Burst(t, db, signer.Ring{Signer: signer.Local([32]byte{1})}, "acme", 64)
}
