package tenant

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const (
	// WebhookOverlap is how long a replaced webhook secret goes on working.
	WebhookOverlap = time.Hour
	// maxWebhookSecrets is more than two, so that an admin who asks again after a
	// lost answer doesn't cut off the secret that GitHub still has.
	maxWebhookSecrets = 10
	decryptTimeout    = 3 * time.Second
)

// ErrNoWebhookSecret reports an org that has no webhook secret, or doesn't exist.
var ErrNoWebhookSecret = errors.New("the org has no webhook secret")

type storedWebhook struct {
	// Secrets are newest first.
	Secrets []storedSecret `json:"secrets"`
}

type storedSecret struct {
	Ciphertext []byte    `json:"ciphertext"`
	CreatedAt  time.Time `json:"created_at"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
}

// WebhookSecrets are the secrets with which GitHub signs each org's events.
type WebhookSecrets struct {
	store *Store
	key   vault.Key
}

// WebhookSecrets returns the store's webhook secrets, encrypted under key.
func (s *Store) WebhookSecrets(key vault.Key) *WebhookSecrets {
	return &WebhookSecrets{s, vault.Cached(key)}
}

// As returns the secrets for what by does to them.
func (w *WebhookSecrets) As(by record.Actor) *WebhookSecrets {
	return &WebhookSecrets{w.store.As(by), w.key}
}

// working drops the secrets that have expired.
func (w *WebhookSecrets) working(stored storedWebhook) []storedSecret {
	return slices.DeleteFunc(stored.Secrets, func(s storedSecret) bool { return w.store.expired(s.ExpiresAt) })
}

// Rotate gives an org a new secret. The one before works for [WebhookOverlap] more.
func (w *WebhookSecrets) Rotate(ctx context.Context, org string) (wire.WebhookSecret, error) {
	made := wire.WebhookSecret{OrgID: org, CreatedAt: w.store.now(), Secret: newSecret(wire.WebhookSecretPrefix)}
	ciphertext, err := w.key.Encrypt(ctx, org, []byte(made.Secret))
	if err != nil {
		return wire.WebhookSecret{}, err
	}
	err = w.store.change(ctx, org, func() (action, error) {
		hook, err := load[storedWebhook](ctx, w.store.table, orgKey(org, kindWebhook, ""))
		if err != nil || slices.ContainsFunc(hook.value.Secrets, func(s storedSecret) bool { return bytes.Equal(s.Ciphertext, ciphertext) }) {
			return action{}, err
		}
		earlier := w.working(hook.value)
		if len(earlier) > 0 {
			made.PreviousExpiresAt = made.CreatedAt.Add(WebhookOverlap)
			earlier[0].ExpiresAt = made.PreviousExpiresAt
		}
		newest := storedSecret{Ciphertext: ciphertext, CreatedAt: made.CreatedAt}
		hook.value.Secrets = append([]storedSecret{newest}, earlier[:min(len(earlier), maxWebhookSecrets-1)]...)
		return action{record.Admin{Action: record.WebhookCreated}, []table.Write{hook.save()}}, nil
	})
	if err != nil {
		return wire.WebhookSecret{}, err
	}
	return made, nil
}

// Revoke ends all of an org's secrets at once, for when one has leaked.
func (w *WebhookSecrets) Revoke(ctx context.Context, org string) (wire.WebhookRevocation, error) {
	return wire.WebhookRevocation{OrgID: org, RevokedAt: w.store.now()}, w.store.dropWebhookSecrets(ctx, org)
}

func (s *Store) dropWebhookSecrets(ctx context.Context, org string) error {
	return s.change(ctx, org, func() (action, error) {
		hook, err := load[storedWebhook](ctx, s.table, orgKey(org, kindWebhook, ""))
		if err != nil || len(hook.value.Secrets) == 0 {
			return action{}, err
		}
		hook.value.Secrets = nil
		return action{record.Admin{Action: record.WebhookRevoked}, []table.Write{hook.save()}}, nil
	})
}

// Any reports whether one of the org's working secrets, none of which is empty,
// passes test. When none does and one couldn't be decrypted, that is the error.
// It reads the table each time, so a change holds from the next request.
func (w *WebhookSecrets) Any(ctx context.Context, org string, test func(secret []byte) bool) (bool, error) {
	if !record.ValidID(org) {
		return false, ErrNoWebhookSecret
	}
	hook, err := load[storedWebhook](ctx, w.store.table, orgKey(org, kindWebhook, ""))
	if err != nil {
		return false, err
	}
	secrets := w.working(hook.value)
	if len(secrets) == 0 {
		return false, ErrNoWebhookSecret
	}
	ctx, cancel := context.WithTimeout(ctx, decryptTimeout)
	defer cancel()
	var failure error
	for _, stored := range secrets {
		switch secret, err := w.key.Decrypt(ctx, org, stored.Ciphertext); {
		case err != nil:
			failure = err
		case len(secret) > 0 && test(secret):
			return true, nil
		}
	}
	return false, failure
}
