package awstest

import (
	"log/slog"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/tenant"
)

// Tenants returns the operator's store over [AWS.Table], whose links [AWS.Ring] signs.
func (a *AWS) Tenants() *tenant.Store {
	return tenant.New(a.Table(), ledger.New(a.Table(), a.Ring(), slog.New(slog.DiscardHandler)))
}
