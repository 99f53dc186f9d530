package awstest

import (
	"crypto/ed25519"

	"github.com/countersign/countersign/functions/tenant/vault"
)

// ImportKeys replaces the material of the endpoint's two keys, for a table that outlives the endpoint.
func (a *AWS) ImportKeys(signingSeed []byte, webhookKey [vault.KeySize]byte) {
	a.keys.keys.Store(a.KeyARN, ed25519.NewKeyFromSeed(signingSeed))
	a.keys.keys.Store(a.WebhookKeyARN, vault.Local(webhookKey))
}
