package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// The short list's places, which are also its cursors, sort in this order. Runners sort by when they
// expire, so one range skips all that have.
const (
	placingCursor = "at-"
	lastingPlace  = "dmn_"
	runnerPlace   = "run-"
)

// placingPages is how many full pages of older daemons one request gives places to.
const placingPages = 10

// A listing says how far the daemons from before the short list have been given their places.
type listing struct {
	After string `json:"after,omitzero"`
	Done  bool   `json:"done,omitzero"`
}

// place keeps a runner listed for good once an admin has revoked it by name.
func place(d wire.Daemon) string {
	if d.ExpiresAt.IsZero() || !d.RevokedAt.IsZero() {
		return d.ID
	}
	return fmt.Sprintf("%s%011d-%s", runnerPlace, d.ExpiresAt.Unix(), d.ID)
}

// enlist never removes an earlier place: readers skip one that is no longer the daemon's.
func enlist(d wire.Daemon) table.Write {
	write := put(orgKey(d.OrgID, kindListed, place(d)), struct{}{}, table.Condition{})
	if place(d) != d.ID {
		write.Expires = d.ExpiresAt
	}
	return write
}

// Daemons returns up to limit of all an org's daemons, oldest first, after the one with that id.
func (s *Store) Daemons(ctx context.Context, org, after string, limit int) (wire.List[wire.Daemon], error) {
	page, err := list[storedDaemon](ctx, s.table, org, kindDaemon, after, limit)
	if err != nil {
		return wire.List[wire.Daemon]{}, err
	}
	return s.describe(ctx, org, page)
}

// DaemonsByID returns those of the daemons that exist, in the order of ids.
func (s *Store) DaemonsByID(ctx context.Context, org string, ids []string) ([]wire.Daemon, error) {
	daemons, err := loadAll[storedDaemon](ctx, s.table, org, kindDaemon, ids)
	if err != nil {
		return nil, err
	}
	var page wire.List[storedDaemon]
	for _, id := range ids {
		if daemon, found := daemons[id]; found {
			page.Items = append(page.Items, daemon.value)
		}
	}
	described, err := s.describe(ctx, org, page)
	return described.Items, err
}

// CurrentDaemons is [Store.Daemons] without the runners that have expired, and its cost doesn't grow with those.
// Runners come last. A page may be short, or empty, and still have a next.
func (s *Store) CurrentDaemons(ctx context.Context, org, after string, limit int) (wire.List[wire.Daemon], error) {
	if after < lastingPlace {
		progress, err := s.placeOlder(ctx, org)
		if err != nil || !progress.Done {
			return wire.List[wire.Daemon]{Items: []wire.Daemon{}, Next: new(placingCursor + progress.After)}, err
		}
	}
	var places []string
	for _, from := range []string{lastingPlace, fmt.Sprintf("%s%011d", runnerPlace, s.now().Unix()+1)} {
		prefix := from[:len(lastingPlace)]
		if len(places) > limit || after > prefix && !strings.HasPrefix(after, prefix) {
			continue
		}
		items, err := s.table.Range(ctx, table.Query{
			PK: orgKey(org, kindListed, "").PK, Prefix: kindListed + prefix, After: kindListed + max(after, from), Limit: limit + 1 - len(places),
		})
		if err != nil {
			return wire.List[wire.Daemon]{}, err
		}
		for _, item := range items {
			places = append(places, strings.TrimPrefix(item.SK, kindListed))
		}
	}
	var page wire.List[storedDaemon]
	if len(places) > limit {
		places, page.Next = places[:limit], &places[limit-1]
	}
	ids := make([]string, len(places))
	for i, at := range places {
		ids[i] = at[strings.LastIndex(at, "-")+1:]
	}
	daemons, err := loadAll[storedDaemon](ctx, s.table, org, kindDaemon, ids)
	if err != nil {
		return wire.List[wire.Daemon]{}, err
	}
	for i, id := range ids {
		if d := daemons[id].value; place(d.Daemon) == places[i] {
			page.Items = append(page.Items, d)
		}
	}
	return s.describe(ctx, org, page)
}

// placeOlder goes on giving places to the daemons that were stored with none.
func (s *Store) placeOlder(ctx context.Context, org string) (listing, error) {
	progress, err := load[listing](ctx, s.table, orgKey(org, kindListing, ""))
	if err != nil || progress.value.Done {
		return progress.value, err
	}
	for i := 0; i < placingPages && !progress.value.Done; i++ {
		page, err := list[wire.Daemon](ctx, s.table, org, kindDaemon, progress.value.After, wire.MaxLimit)
		if err != nil {
			return listing{}, err
		}
		var writes []table.Write
		for _, d := range page.Items {
			if place(d) == d.ID || !s.expired(d.ExpiresAt) {
				writes = append(writes, enlist(d))
			}
		}
		for chunk := range slices.Chunk(writes, table.MaxWrites) {
			if err := table.CommitWhenFree(ctx, s.table, chunk...); err != nil {
				return listing{}, err
			}
		}
		progress.value = listing{After: *cmp.Or(page.Next, new("")), Done: page.Next == nil}
	}
	err = table.CommitWhenFree(ctx, s.table, progress.save())
	if errors.Is(err, table.ErrCondition) { // another request has got at least as far
		err = nil
	}
	return progress.value, err
}

// describe gives each daemon the revocation that holds for it, by the rule of record.Doubting.
func (s *Store) describe(ctx context.Context, org string, page wire.List[storedDaemon]) (wire.List[wire.Daemon], error) {
	described := wire.List[wire.Daemon]{Items: make([]wire.Daemon, len(page.Items)), Next: page.Next}
	invites, invitesErr := s.invitesOf(ctx, org, page.Items...)
	rules, rulesErr := s.rulesOf(ctx, org, page.Items)
	for i, d := range page.Items {
		d.Revocation = d.ownRevocation()
		if invite := invites[d.InviteID].value; invite.Revocation != nil && !slices.Contains(d.Replaces, invite.RevokedBy) {
			d.RevokedAt, d.Revocation = cmp.Or(d.RevokedAt, invite.RevokedAt), wider(d.Revocation, invite.Revocation)
		}
		if ended := rules[d.Job.TrustID].value.RevokedAt; !ended.IsZero() {
			d.RevokedAt, d.Revocation = cmp.Or(d.RevokedAt, ended), cmp.Or(d.Revocation, &wire.Revocation{Retired: true})
		}
		d.TrustID = d.Job.TrustID
		described.Items[i] = d.Daemon
	}
	return described, errors.Join(invitesErr, rulesErr)
}

// wider returns whichever puts more in doubt. Only a may be nil.
func wider(a, b *wire.Revocation) *wire.Revocation {
	if a == nil || a.Retired || !b.Retired && b.FromSeq < a.FromSeq {
		return b
	}
	return a
}
