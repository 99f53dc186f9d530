package tenant

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// How long an invite lasts.
const (
	DefaultInviteLife = 7 * 24 * time.Hour
	MaxInviteLife     = 366 * 24 * time.Hour
)

type storedInvite struct {
	wire.Invite
	// MadeBy is unknown for an invite from before the chain held admin links.
	MadeBy record.Fact[record.Actor] `json:"made_by,omitzero"`
	// RevokedBy is the link of its Revocation.
	RevokedBy string `json:"revocation_link,omitzero"`
}

type inviteRef struct {
	Org string `json:"org_id"`
	ID  string `json:"id"`
}

// CreateInvite makes an invite. Only the value returned holds its secret.
func (s *Store) CreateInvite(ctx context.Context, org string, req wire.InviteRequest) (wire.Invite, error) {
	mode, fleet := cmp.Or(req.Mode, record.Unknown), cmp.Or(req.FleetID, record.Unknown)
	switch {
	case mode != record.Unknown && mode != record.ModeBYOC && mode != record.ModeManaged:
		return wire.Invite{}, malformed(`mode must be "byoc" or "managed", or left out`)
	case fleet != record.Unknown && !record.ValidID(fleet):
		return wire.Invite{}, malformed("fleet_id must be %s", record.IDRule)
	case req.ExpiresIn < 0 || req.ExpiresIn > int64(MaxInviteLife/time.Second):
		return wire.Invite{}, malformed("expires_in must be from 1 to %d seconds (366 days)", MaxInviteLife/time.Second)
	case req.Ephemeral && req.ExpiresIn == 0:
		return wire.Invite{}, malformed("an ephemeral invite can be used many times, so it needs expires_in (--expires)")
	}
	owner, repos, err := hostLimits(req)
	if err != nil {
		return wire.Invite{}, err
	}
	maker, err := s.actor(ctx, org)
	if err != nil {
		return wire.Invite{}, err
	}
	now, secret := s.now(), newSecret(wire.InvitePrefix)
	invite := wire.Invite{
		ID: newID("inv_"), Mode: mode, FleetID: fleet, Ephemeral: req.Ephemeral, Owner: owner, Repos: repos,
		CreatedAt: now, ExpiresAt: now.Add(cmp.Or(time.Duration(req.ExpiresIn)*time.Second, DefaultInviteLife)),
	}
	err = s.insert(ctx, org, inviteLink(record.InviteCreated, invite),
		create(orgKey(org, kindInvite, invite.ID), storedInvite{Invite: invite, MadeBy: record.Known(maker)}),
		create(inviteKey(hashOf(secret)), inviteRef{org, invite.ID}))
	if err != nil {
		return wire.Invite{}, err
	}
	invite.Secret = secret
	return invite, nil
}

func hostLimits(req wire.InviteRequest) (owner string, repos []string, err error) {
	if req.Owner != "" {
		owner, err = wire.ParseOwner(req.Owner)
		if err != nil {
			return "", nil, malformed("owner: %v", err)
		}
	}
	repos, err = parseRepos(req.Repos)
	return owner, repos, err
}

// Invites returns up to limit of an org's invites, oldest first, after the one with that id.
func (s *Store) Invites(ctx context.Context, org, after string, limit int) (wire.List[wire.Invite], error) {
	return list[wire.Invite](ctx, s.table, org, kindInvite, after, limit)
}

// spend returns the write that uses an invite for a daemon.
func (s *Store) spend(invite row[storedInvite], daemonID string) (table.Write, error) {
	switch v := invite.value; {
	case !v.RevokedAt.IsZero():
		return table.Write{}, badInvite("this invite was revoked at " + stamp(v.RevokedAt))
	case v.UsedBy != "":
		return table.Write{}, badInvite("this one-time invite has already been used")
	case s.expired(v.ExpiresAt):
		return table.Write{}, badInvite("this invite expired at " + stamp(v.ExpiresAt))
	case v.Ephemeral:
		return invite.check(), nil
	}
	invite.value.UsedBy = daemonID
	return invite.save(), nil
}

func badInvite(cause string) error {
	return wire.Problemf(http.StatusForbidden, wire.CodeBadInvite, "%s; an admin can make another with `countersign org invite`", cause)
}
