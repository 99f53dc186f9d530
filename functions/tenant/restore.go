package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// KeyOfOrg returns the key of an org's own item. Its partition holds all that [Store.RevokeAsIn] compares.
func KeyOfOrg(org string) table.Key { return orgKey(org, kindOrg, "") }

// OrgOf returns the org in whose partition a key lies, if it lies in one.
func OrgOf(key table.Key) (org string, ok bool) { return strings.CutPrefix(key.PK, KeyOfOrg("").PK) }

// A restore carries what has ended in a newer table over to a backup of it.
type restore struct {
	*Store
	org   string
	newer *Store
}

// A carrier compares two versions of an item, and names what it revoked.
type carrier func(ctx context.Context, id string, then, now table.Item) (string, error)

// RevokeAsIn ends each token, invite, host, trust rule and webhook secret of an org that has since ended in newer, the
// table of which this one is a backup. It only ever takes access away or widens doubt, so newer need not be trusted.
// It goes on past an item that it can't read, and returns what it revoked.
func (s *Store) RevokeAsIn(ctx context.Context, newer table.Table, org string) (revoked []string, err error) {
	own, err := newer.Get(ctx, KeyOfOrg(org))
	if err != nil {
		return nil, err
	}
	if len(own) == 0 {
		return nil, fmt.Errorf("org %s is not in the table in use, so what it has revoked can't be told", org)
	}
	r := restore{s, org, New(newer, nil)}
	var errs []error
	// Invites go before hosts, because a host's revocation replaces an earlier one of its invite.
	for _, step := range []struct {
		kind  string
		carry carrier
	}{{kindToken, r.token}, {kindInvite, r.invite}, {kindDaemon, r.host}, {kindTrust, r.trust}, {kindWebhook, r.webhook}} {
		some, err := r.compare(ctx, step.kind, step.carry)
		revoked, errs = append(revoked, some...), append(errs, err)
	}
	return revoked, errors.Join(errs...)
}

func (r restore) compare(ctx context.Context, kind string, carry carrier) (revoked []string, failures error) {
	for items, err := range table.Pages(ctx, r.table, table.Query{PK: KeyOfOrg(r.org).PK, Prefix: kind, Limit: wire.MaxLimit}) {
		if err != nil {
			return revoked, errors.Join(failures, err)
		}
		keys := make([]table.Key, len(items))
		for i, item := range items {
			keys[i] = item.Key
		}
		later, err := r.newer.table.Get(ctx, keys...)
		if err != nil {
			return revoked, errors.Join(failures, err)
		}
		for _, item := range items {
			now, ok := later[item.Key]
			if !ok || now.Tag == item.Tag {
				continue
			}
			what, err := carry(ctx, strings.TrimPrefix(item.SK, kind), item, now)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("org %s: %w", r.org, err))
			} else if what != "" {
				revoked = append(revoked, what)
			}
		}
	}
	return revoked, failures
}

func (r restore) token(ctx context.Context, id string, then, now table.Item) (string, error) {
	a, b, err := decodeBoth[storedToken](then, now)
	if err != nil || !a.RevokedAt.IsZero() || b.RevokedAt.IsZero() {
		return "", err
	}
	// Even the last admin token goes: its successor is newer than the backup.
	_, err = revoke(ctx, r.Store, r.org, then.Key, "token", (*storedToken).revokedAt, func(token row[storedToken]) (action, error) {
		writes := append(saveToken(r.org, token), table.Write{Op: table.Delete, Item: table.Item{Key: orgKey(r.org, kindAdmin, id)}})
		return action{tokenLink(record.TokenRevoked, token.value.Token), writes}, nil
	})
	return string(a.Scope) + " token " + id, err
}

func (r restore) invite(ctx context.Context, id string, then, now table.Item) (string, error) {
	a, b, err := decodeBoth[storedInvite](then, now)
	if err != nil {
		return "", err
	}
	if b.Revocation != nil && widens(a.Revocation, b.Revocation) {
		_, err = r.RevokeInvite(ctx, r.org, id, b.Revocation)
		return "invite " + id, err
	}
	spent := func(i storedInvite) bool { return !i.RevokedAt.IsZero() || i.UsedBy != "" }
	if spent(a) || !spent(b) {
		return "", nil
	}
	// It was used, or revoked by a release whose revocations left an invite's hosts alone.
	_, err = revoke(ctx, r.Store, r.org, then.Key, "invite", func(i *storedInvite) *time.Time { return &i.RevokedAt },
		func(invite row[storedInvite]) (action, error) {
			return action{inviteLink(record.InviteRevoked, invite.value.Invite), []table.Write{invite.save()}}, nil
		})
	return "invite " + id, err
}

// host retires one that has only replaced its key or token since, as nobody has doubted its records.
func (r restore) host(ctx context.Context, id string, then, now table.Item) (string, error) {
	a, b, err := decodeBoth[storedDaemon](then, now)
	if err != nil || b.RevokedAt.IsZero() && a.PublicKey == b.PublicKey && a.TokenHash == b.TokenHash {
		return "", err
	}
	here, hereErr := r.extentOf(ctx, r.org, a)
	there, thereErr := r.newer.extentOf(ctx, r.org, b)
	if err := errors.Join(hereErr, thereErr); err != nil {
		return "", err
	}
	extent := wider(here, cmp.Or(there, &wire.Revocation{Retired: true}))
	if !widens(a.ownRevocation(), extent) {
		return "", nil
	}
	_, err = r.RevokeDaemon(ctx, r.org, id, extent)
	return "host " + id, err
}

// extentOf returns the revocation that holds for a host, its own or its invite's, or nil.
func (s *Store) extentOf(ctx context.Context, org string, d storedDaemon) (*wire.Revocation, error) {
	described, err := s.describe(ctx, org, wire.List[storedDaemon]{Items: []storedDaemon{d}})
	return described.Items[0].Revocation, err
}

// widens reports whether next puts more in doubt than was, which may be nil.
func widens(was, next *wire.Revocation) bool { return was == nil || *wider(was, next) != *was }

func (r restore) trust(ctx context.Context, id string, then, now table.Item) (string, error) {
	a, b, err := decodeBoth[wire.TrustRule](then, now)
	if err != nil || !a.RevokedAt.IsZero() || b.RevokedAt.IsZero() {
		return "", err
	}
	_, err = r.RevokeTrust(ctx, r.org, id)
	return "trust rule " + id, err
}

func (r restore) webhook(ctx context.Context, _ string, then, now table.Item) (string, error) {
	a, b, err := decodeBoth[storedWebhook](then, now)
	if err != nil || len(a.Secrets) == 0 || reflect.DeepEqual(a, b) {
		return "", err
	}
	return "webhook secret", r.dropWebhookSecrets(ctx, r.org)
}

func decodeBoth[T any](then, now table.Item) (a, b T, err error) {
	err = errors.Join(decode(then, &a), decode(now, &b))
	return a, b, err
}
