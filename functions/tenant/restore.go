package tenant

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// KeyOfOrg returns the key of an org's own item. Its partition holds all that [Store.RevokeAsIn] compares.
func KeyOfOrg(org string) table.Key { return orgKey(org, kindOrg, "") }

// OrgOf returns the org in whose partition a key lies, if it lies in one.
func OrgOf(key table.Key) (org string, ok bool) { return strings.CutPrefix(key.PK, KeyOfOrg("").PK) }

// RevokeAsIn ends each token, invite, host and webhook secret of an org that has
// since ended in newer, the table of which this one is a backup. It only ever takes
// access away, so newer need not be trusted. It goes on past an item that it can't
// read, and returns what it revoked.
func (s *Store) RevokeAsIn(ctx context.Context, newer table.Table, org string) (revoked []string, err error) {
	var errs []error
	for items, err := range table.Pages(ctx, s.table, table.Query{PK: orgKey(org, kindOrg, "").PK, Limit: wire.MaxLimit}) {
		if err != nil {
			return revoked, err
		}
		keys := make([]table.Key, len(items))
		for i, item := range items {
			keys[i] = item.Key
		}
		later, err := newer.Get(ctx, keys...)
		if err != nil {
			return revoked, err
		}
		for _, item := range items {
			now, ok := later[item.Key]
			if !ok && item.SK == kindOrg {
				errs = append(errs, fmt.Errorf("org %s is not in the table in use, so what it has revoked can't be told", org))
			}
			if !ok || now.Tag == item.Tag {
				continue
			}
			if what, err := s.revokeIfEnded(ctx, org, item, now); err != nil {
				errs = append(errs, fmt.Errorf("org %s: %w", org, err))
			} else if what != "" {
				revoked = append(revoked, what)
			}
		}
	}
	return revoked, errors.Join(errs...)
}

// revokeIfEnded compares two versions of an item, and names what it revoked.
func (s *Store) revokeIfEnded(ctx context.Context, org string, then, now table.Item) (string, error) {
	kind, id, _ := strings.Cut(then.SK, "#")
	switch {
	case kind+"#" == kindToken:
		a, b, err := decodeBoth[storedToken](then, now)
		if err != nil || !a.RevokedAt.IsZero() || b.RevokedAt.IsZero() {
			return "", err
		}
		// Even the last admin token goes: its successor is newer than the backup.
		_, err = revoke(ctx, s, org, then.Key, "token", (*storedToken).revokedAt, func(token row[storedToken]) (action, error) {
			writes := append(saveToken(org, token), table.Write{Op: table.Delete, Item: table.Item{Key: orgKey(org, kindAdmin, id)}})
			return action{tokenLink(record.TokenRevoked, token.value.Token), writes}, nil
		})
		return string(a.Scope) + " token " + id, err
	case kind+"#" == kindInvite:
		spent := func(i wire.Invite) bool { return !i.RevokedAt.IsZero() || i.UsedBy != "" }
		a, b, err := decodeBoth[wire.Invite](then, now)
		if err != nil || spent(a) || !spent(b) {
			return "", err
		}
		_, err = s.RevokeInvite(ctx, org, id, b.Revocation)
		return "invite " + id, err
	case kind+"#" == kindDaemon:
		a, b, err := decodeBoth[storedDaemon](then, now)
		if err != nil || !a.RevokedAt.IsZero() || b.RevokedAt.IsZero() && a.PublicKey == b.PublicKey && a.TokenHash == b.TokenHash {
			return "", err
		}
		_, err = s.RevokeDaemon(ctx, org, id, b.Revocation)
		return "host " + id, err
	case kind == kindWebhook:
		a, b, err := decodeBoth[storedWebhook](then, now)
		if err != nil || len(a.Secrets) == 0 || reflect.DeepEqual(a, b) {
			return "", err
		}
		return "webhook secret", s.dropWebhookSecrets(ctx, org)
	}
	return "", nil
}

func decodeBoth[T any](then, now table.Item) (a, b T, err error) {
	err = errors.Join(decode(then, &a), decode(now, &b))
	return a, b, err
}
