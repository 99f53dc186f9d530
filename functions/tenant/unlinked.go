package tenant

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// linkedTag starts the tag of each item that was written with its link. The last release wrote
// no such tag, so whatever it made or changed can be told apart, even after a migration.
const linkedTag = "linked:"

// firstRequestTime is what the request that begins a migration gives to it. That is enough for a small org.
const firstRequestTime = 2 * time.Second

func unlinked(tag string) bool { return tag != "" && !strings.HasPrefix(tag, linkedTag) }

// linkFirst readies the chain for an action: the migration has begun, and the items that the action
// rests on have their links. If that changed an item it returns [table.ErrCondition], to have the action planned again.
func (s *Store) linkFirst(ctx context.Context, org string, a action) error {
	m, _, err := s.migrationOf(ctx, org)
	if err != nil {
		return err
	}
	var keys []table.Key
	for _, w := range a.writes {
		migrated := slices.ContainsFunc(migratedKinds, func(kind string) bool { return strings.HasPrefix(w.SK, kind) })
		if migrated && unlinked(w.If.Tag) {
			keys = append(keys, w.Key)
		}
	}
	ids, err := s.linkItems(ctx, org, &m, keys...)
	if err != nil {
		return err
	}
	// A revocation joins the queue behind them. Any other link might be sealed ahead of it.
	if !strings.HasSuffix(a.link.Action, ".revoke") && !s.chains.SealQueued(ctx, org, slices.Concat(ids, m.value.Waiting)) {
		return errLinksWait
	}
	if len(keys) > 0 {
		return table.ErrCondition
	}
	return nil
}

// linkItems queues the links of those items that have none, and returns their ids.
func (s *Store) linkItems(ctx context.Context, org string, m *row[migration], keys ...table.Key) (ids []string, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	items, err := s.table.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if !unlinked(item.Tag) {
			continue
		}
		b, err := s.linksOfItem(ctx, org, item, m.value, invitesRead{})
		if err == nil {
			err = s.queue(ctx, org, m, b)
		}
		if err != nil {
			return nil, err
		}
		ids = append(ids, b.ids...)
	}
	return ids, nil
}

// linkHolder is for a request whose grant is unlinked, and begins the org's migration. It fails only for a host that the last
// release let in, or gave a new key, after the migration's end: that one's next record must not come before its enrolment.
func (s *Store) linkHolder(ctx context.Context, grant Grant) error {
	brief, cancel := context.WithTimeout(ctx, firstRequestTime)
	defer cancel()
	m, more, _ := s.migrationOf(brief, grant.Org) // after a failure, the next request tries again
	for more {
		more, _ = s.migrateSome(brief, grant.Org) // the sweep goes on from there, and reports what fails
	}
	if !m.value.Ended || grant.Daemon.ID == "" {
		return nil
	}
	_, err := s.linkItems(ctx, grant.Org, &m, orgKey(grant.Org, kindDaemon, grant.Daemon.ID))
	return err
}

// TieToInvite is for before a bundle of a host's job is made. A bundle finds an invite's revocation through the host's
// enrolment, so one that puts records in doubt can't wait for the migration to get to that host.
func (s *Store) TieToInvite(ctx context.Context, org, daemonID string) error {
	m, err := load[migration](ctx, s.table, orgKey(org, kindMigration, ""))
	if err != nil || !m.found() || m.value.Ended {
		return err
	}
	daemon, err := load[storedDaemon](ctx, s.table, orgKey(org, kindDaemon, daemonID))
	if err != nil {
		return err
	}
	invite, err := load[storedInvite](ctx, s.table, orgKey(org, kindInvite, daemon.value.InviteID))
	if extent := invite.value.Revocation; err != nil || extent == nil || extent.Retired {
		return err
	}
	ids := []string{daemon.value.Link}
	if unlinked(daemon.tag) {
		ids, err = s.linkItems(ctx, org, &m, daemon.key)
	}
	if err == nil && (len(ids) == 0 || !s.chains.SealQueued(ctx, org, ids)) {
		return fmt.Errorf("%w; try again in a minute", ledger.ErrRevoking)
	}
	return err
}

func (s *Store) migrationLink(org string, link record.Admin, at time.Time) record.Admin {
	link.Header = record.Header{Ver: record.VerAdmin, RecordID: cmp.Or(link.RecordID, newLinkID()), OrgID: org}
	link.By, link.At = record.Actor{Kind: record.ByMigration}, timeFact(at)
	return link
}
