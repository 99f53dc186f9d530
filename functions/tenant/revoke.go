package tenant

import (
	"cmp"
	"context"
	"slices"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// RevokeDaemon ends a daemon's token, bars its key from the org, and puts the extent of its records in doubt: all, if that is nil.
// It replaces any earlier extent, its own or its invite's. The same revocation again changes nothing.
func (s *Store) RevokeDaemon(ctx context.Context, org, id string, extent *wire.Revocation) (wire.Daemon, error) {
	extent = cmp.Or(extent, &wire.Revocation{})
	var daemon row[storedDaemon]
	err := s.change(ctx, org, func() (_ action, err error) {
		daemon, err = load[storedDaemon](ctx, s.table, orgKey(org, kindDaemon, id))
		if err != nil || !daemon.found() {
			return action{}, cmp.Or(err, missing("daemon"))
		}
		d := &daemon.value
		invites, err := s.invitesOf(ctx, org, *d)
		if err != nil {
			return action{}, err
		}
		var replaces []string
		for _, invite := range d.invites() {
			if link := invites[invite].value.RevokedBy; link != "" {
				replaces = append(replaces, link)
			}
		}
		was := d.ownRevocation()
		same := was != nil && *was == *extent && slices.Equal(replaces, d.Replaces)
		superseded, err := s.chains.Supersede(ctx, org, d.RevokedBy)
		if err != nil || same && len(superseded) == 0 {
			return action{}, err
		}
		link := revocationLink(hostLink(record.HostRevoked, *d), *extent)
		d.RevokedAt, d.Revocation, d.RevokedBy, d.Replaces = cmp.Or(d.RevokedAt, s.now()), extent, link.RecordID, replaces
		writes := append(saveDaemon(daemon), superseded...)
		if invite := invites[d.InviteID]; invite.found() {
			writes = append(writes, invite.check())
		}
		return action{link, writes}, nil
	})
	if err != nil {
		return wire.Daemon{}, err
	}
	daemon.value.Revocation = s.answer(ctx, org, *extent, daemon.value.RevokedBy)
	return daemon.value.Daemon, nil
}

// RevokeInvite stops an invite from enrolling hosts, and ends those that are under it, at a cost that doesn't grow
// with their number. The extent replaces any earlier one. With none, all their records are in doubt, since it may have leaked.
func (s *Store) RevokeInvite(ctx context.Context, org, id string, extent *wire.Revocation) (wire.Invite, error) {
	var invite row[storedInvite]
	err := s.change(ctx, org, func() (_ action, err error) {
		invite, err = load[storedInvite](ctx, s.table, orgKey(org, kindInvite, id))
		if err != nil || !invite.found() {
			return action{}, cmp.Or(err, missing("invite"))
		}
		i := &invite.value
		unused := !i.Ephemeral && i.UsedBy == ""
		wanted := cmp.Or(extent, &wire.Revocation{Retired: unused})
		same := i.Revocation != nil && *i.Revocation == *wanted
		superseded, err := s.chains.Supersede(ctx, org, i.RevokedBy)
		if err != nil || same && len(superseded) == 0 {
			return action{}, err
		}
		link := revocationLink(inviteLink(record.InviteRevoked, i.Invite), *wanted)
		i.RevokedAt, i.Revocation, i.RevokedBy = cmp.Or(i.RevokedAt, s.now()), wanted, link.RecordID
		writes, err := s.uninvite(ctx, org, i.Invite)
		if err != nil {
			return action{}, err
		}
		return action{link, append(slices.Concat(writes, superseded), invite.save())}, nil
	})
	if err != nil {
		return wire.Invite{}, err
	}
	invite.value.Revocation = s.answer(ctx, org, *invite.value.Revocation, invite.value.RevokedBy)
	return invite.value.Invite, nil
}

// uninvite returns the writes that end the one host of a one-time invite, so that its requests needn't read the invite.
func (s *Store) uninvite(ctx context.Context, org string, invite wire.Invite) ([]table.Write, error) {
	if invite.UsedBy == "" {
		return nil, nil
	}
	daemon, err := load[storedDaemon](ctx, s.table, orgKey(org, kindDaemon, invite.UsedBy))
	switch {
	case err != nil:
		return nil, err
	case !slices.Contains(daemon.value.invites(), invite.ID):
		// Either the enrolment's commit was seen halfway, or the host moved on before earlier invites were noted.
		return []table.Write{daemon.check()}, nil
	case daemon.value.InviteID != invite.ID:
		return nil, nil
	}
	daemon.value.UninvitedAt = cmp.Or(daemon.value.UninvitedAt, s.now())
	return saveDaemon(daemon), nil
}

func revocationLink(link record.Admin, extent wire.Revocation) record.Admin {
	revocation := record.Revocation{Retired: record.Known(extent.Retired)}
	if extent.FromSeq > 0 {
		revocation.FromSeq = record.Known(extent.FromSeq)
	}
	link.RecordID, link.Revocation = newLinkID(), record.Known(revocation)
	return link
}

// answer says whether a revocation's link is sealed. The revocation holds either way, so a failure to look is no error.
func (s *Store) answer(ctx context.Context, org string, extent wire.Revocation, link string) *wire.Revocation {
	if link != "" {
		found, _ := s.chains.Record(ctx, org, link)
		extent.Unsealed = found.Sealed == nil
	}
	return &extent
}

// ownRevocation counts a host that was revoked before revocations had an extent as retired.
func (d storedDaemon) ownRevocation() *wire.Revocation {
	if d.Revocation == nil && !d.RevokedAt.IsZero() {
		return &wire.Revocation{Retired: true}
	}
	return d.Revocation
}

func (d storedDaemon) invites() []string {
	if d.InviteID == "" {
		return nil
	}
	return append(slices.Clip(d.EarlierInvites), d.InviteID)
}

// invitesOf returns, by id, each invite that one of the daemons has enrolled with.
func (s *Store) invitesOf(ctx context.Context, org string, daemons ...storedDaemon) (map[string]row[storedInvite], error) {
	var ids []string
	for _, d := range daemons {
		ids = append(ids, d.invites()...)
	}
	slices.Sort(ids)
	return loadAll[storedInvite](ctx, s.table, org, kindInvite, slices.Compact(ids))
}

// stillInvited refuses a host whose invite has ended it, and otherwise returns the condition that this stays so.
func (s *Store) stillInvited(ctx context.Context, d storedDaemon) ([]table.Write, error) {
	if d.InviteID == "" {
		return nil, nil
	}
	invite, err := load[storedInvite](ctx, s.table, orgKey(d.OrgID, kindInvite, d.InviteID))
	if err == nil && invite.value.Revocation != nil {
		err = unauthorized(wire.CodeRevoked, "this host was revoked with its invite %s; %s", d.InviteID, startAfresh)
	}
	return []table.Write{invite.check()}, err
}

// unlessUninvited is the second read that an ephemeral host's request takes: its invite has too many hosts to tell each.
func (s *Store) unlessUninvited(ctx context.Context, grant Grant) (Grant, error) {
	if !grant.Daemon.Ephemeral {
		return grant, nil
	}
	d := storedDaemon{Daemon: grant.Daemon}
	if d.InviteID == "" { // an older grant doesn't name the invite
		stored, err := load[storedDaemon](ctx, s.table, orgKey(grant.Org, kindDaemon, d.ID))
		if err != nil {
			return Grant{}, err
		}
		d = stored.value
	}
	if _, err := s.stillInvited(ctx, d); err != nil {
		return Grant{}, err
	}
	return grant, nil
}
