package tenant

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// linkedTag starts the tag of each item that was written with its link. The last release wrote
// no such tag, so whatever it made or changed can be told apart, even after a migration.
const linkedTag = "linked:"

// firstRequestTime is what the request that begins a migration gives to it. That is enough for a small org.
const firstRequestTime = 2 * time.Second

func unlinked(tag string) bool { return tag != "" && !strings.HasPrefix(tag, linkedTag) }

// linkFirst gives their links to the items that an action rests on.
// If that changed an item it returns [table.ErrCondition], to have the action planned again.
func (s *Store) linkFirst(ctx context.Context, org string, m row[migration], a action) error {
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
	if !strings.HasSuffix(a.link.Action, ".revoke") && !s.chains.ClearWay(ctx, org, slices.Concat(ids, m.value.Waiting)) {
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
	for _, key := range keys {
		item := items[key]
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

// LinkHost is for before a bundle of a host's job is made, which can't wait for the migration to get to that host.
// Only the enrolment tells a gate on what terms the host got in, and ties it to its invite's revocation.
func (s *Store) LinkHost(ctx context.Context, org, daemonID string) error {
	return s.change(ctx, org, func() (action, error) {
		daemon, err := load[storedDaemon](ctx, s.table, orgKey(org, kindDaemon, daemonID))
		if err != nil || !unlinked(daemon.tag) {
			return action{}, err
		}
		return action{writes: []table.Write{daemon.check()}}, nil // linkFirst does the work
	})
}

func (s *Store) migrationLink(org string, link record.Admin, at time.Time) record.Admin {
	link.Header = record.Header{Ver: record.VerAdmin, RecordID: cmp.Or(link.RecordID, newLinkID()), OrgID: org}
	link.By, link.At = record.Actor{Kind: record.ByMigration}, timeFact(at)
	return link
}
