package tenant

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A history is what an unlinked item tells of its past, and the writes that mark it as linked.
type history struct {
	made, revoked     record.Admin
	madeAt, revokedAt time.Time // zero for what never happened
	writes            []table.Write
}

// invitesRead saves a page of runners from reading their one invite again and again.
type invitesRead map[string]row[storedInvite]

// linksOfItem returns the links of an unlinked item. After the migration's end they are
// not marked as migrated, and so vouch for no record before them.
func (s *Store) linksOfItem(ctx context.Context, org string, item table.Item, m migration, invites invitesRead) (batch, error) {
	var h history
	var err error
	switch {
	case strings.HasPrefix(item.SK, kindToken):
		h, err = tokenHistory(org, item)
	case strings.HasPrefix(item.SK, kindInvite):
		h, err = inviteHistory(item)
	case strings.HasPrefix(item.SK, kindDaemon):
		h, err = s.hostHistory(ctx, org, item, invites)
	default:
		h, err = webhookHistory(item)
	}
	b := batch{writes: h.writes}
	h.made.Migrated, h.revoked.Migrated = flag(!m.Ended), flag(!m.Ended)
	if err == nil && !h.madeAt.IsZero() {
		err = b.add(s.migrationLink(org, h.made, h.madeAt))
	}
	if err == nil && !h.revokedAt.IsZero() {
		err = b.add(s.migrationLink(org, h.revoked, h.revokedAt))
	}
	return b, err
}

func rowOf[T any](item table.Item) (row[T], error) {
	r := row[T]{key: item.Key, tag: item.Tag}
	err := decode(item, &r.value)
	return r, err
}

func tokenHistory(org string, item table.Item) (history, error) {
	token, err := rowOf[storedToken](item)
	t := token.value.Token
	return history{tokenLink(record.TokenCreated, t), tokenLink(record.TokenRevoked, t), t.CreatedAt, t.RevokedAt, saveToken(org, token)}, err
}

func inviteHistory(item table.Item) (history, error) {
	invite, err := rowOf[storedInvite](item)
	i := invite.value.Invite
	return history{
		inviteLink(record.InviteCreated, i), inviteLink(record.InviteRevoked, i), i.CreatedAt, i.RevokedAt, []table.Write{invite.save()},
	}, err
}

func (s *Store) hostHistory(ctx context.Context, org string, item table.Item, invites invitesRead) (history, error) {
	daemon, err := rowOf[storedDaemon](item)
	if err != nil {
		return history{}, err
	}
	d := &daemon.value
	invite, read := invites[d.InviteID]
	if !read {
		invite, err = load[storedInvite](ctx, s.table, orgKey(org, kindInvite, d.InviteID))
		if err != nil {
			return history{}, err
		}
		invites[d.InviteID] = invite
	}
	// The last release may have let it in with a newer invite, whose terms it didn't know.
	d.InvitedBy, d.Owner, d.Repos = invite.value.MadeBy, invite.value.Owner, invite.value.Repos

	var revoked record.Admin
	if !d.RevokedAt.IsZero() {
		// This link replaces its invite's, so it must not lift the doubt that an admin has cast meanwhile.
		d.Revocation = cmp.Or(invite.value.Revocation, &wire.Revocation{Retired: true})
		revoked = revocationLink(hostLink(record.HostRevoked, *d), *d.Revocation)
		d.RevokedBy = revoked.RecordID
	}
	enrolled := admitting(record.HostEnrolled, daemon)
	return history{enrolled.link, revoked, d.EnrolledAt, d.RevokedAt, enrolled.writes}, nil
}

// webhookHistory has only the newest secret: the release kept nothing of those that were revoked.
func webhookHistory(item table.Item) (history, error) {
	hook, err := rowOf[storedWebhook](item)
	h := history{made: record.Admin{Action: record.WebhookCreated}, writes: []table.Write{hook.save()}}
	if len(hook.value.Secrets) > 0 {
		h.madeAt = hook.value.Secrets[0].CreatedAt
	}
	return h, err
}
