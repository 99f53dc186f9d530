package tenant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/internal/turns"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// DefaultMigrationTime is the least time for which a migration stays open. Until it ends, a host
// that a function of the last release enrols is still covered, whatever it has recorded.
const DefaultMigrationTime = time.Hour

const (
	kindMigration = "MIGRATION"
	// migratingPK lists the orgs whose migration is open, so that the sweep needs no scan.
	migratingPK = "MIGRATING"

	// A page is as much as one commit can link, or more while the items turn out to need none.
	shortPage, longPage = 25, 1000
	maxMigratingOrgs    = 1000
)

// migratedKinds are in the order of their links.
var migratedKinds = []string{kindToken, kindInvite, kindDaemon, kindWebhook}

var errLinksWait = fmt.Errorf("%w: the migration's links are waiting to be sealed", ledger.ErrCannotSign)

// A migration puts into an org's chain what the org had before the chain held admin links.
// Each commit of its links rewrites this item, so none can land after the end.
type migration struct {
	BegunAt time.Time `json:"begun_at"`
	Ended   bool      `json:"ended,omitzero"`
	// Waiting holds the ids of links that may not be sealed yet.
	Waiting []string `json:"waiting,omitzero"`

	// A pass reads all the org's items. It has reached After in migratedKinds[Kind].
	PassAt time.Time `json:"pass_at"`
	Kind   int       `json:"kind,omitzero"`
	After  string    `json:"after,omitzero"`
	Page   int       `json:"page"`
}

func migratingKey(org string) table.Key { return table.Key{PK: migratingPK, SK: org} }

// Migrate carries on with each open migration, until it has no more to do for now or ctx ends.
func (s *Store) Migrate(ctx context.Context) error {
	items, err := s.table.Range(ctx, table.Query{PK: migratingPK, Limit: maxMigratingOrgs})
	if err != nil {
		return err
	}
	orgs := make([]string, len(items))
	for i, item := range items {
		orgs[i] = item.SK
	}
	return turns.Take(ctx, orgs, s.migrateSome)
}

// migrationOf returns an org's migration, and begins it if it is due. For an org that needs none it has ended.
func (s *Store) migrationOf(ctx context.Context, org string) (m row[migration], begunNow bool, err error) {
	ownKey := orgKey(org, kindOrg, "")
	m.key = orgKey(org, kindMigration, "")
	items, err := s.table.Get(ctx, ownKey, m.key)
	if err != nil {
		return m, false, err
	}
	if item, found := items[m.key]; found {
		m.tag = item.Tag
		err = decode(item, &m.value)
		return m, false, err
	}
	if !unlinked(items[ownKey].Tag) {
		m.value.Ended = true
		return m, false, nil
	}
	m.value = migration{BegunAt: s.now(), PassAt: s.now(), Page: shortPage}
	begin := s.migrationLink(org, record.Admin{Action: record.MigrationBegun}, s.now())
	begin.RecordID = ledger.MigrationBeginID
	b := batch{writes: []table.Write{put(migratingKey(org), struct{}{}, table.Condition{}), listOrg(org)}}
	if err := b.add(begin); err != nil {
		return m, false, err
	}
	err = s.queue(ctx, org, &m, b)
	return m, err == nil, err
}

// migrateSome makes one step. It queues nothing while earlier links wait, so hosts' records are never far behind.
func (s *Store) migrateSome(ctx context.Context, org string) (more bool, err error) {
	m, _, err := s.migrationOf(ctx, org)
	if err != nil || m.value.Ended {
		return false, err
	}
	if !s.chains.SealQueued(ctx, org, m.value.Waiting) {
		return false, nil // the ledger's sweep says why
	}
	m.value.Waiting = nil

	switch lastPassFrom := m.value.BegunAt.Add(s.MigrationTime); {
	case m.value.Kind < len(migratedKinds):
		err = s.migratePage(ctx, org, m)
	case !m.value.PassAt.Before(lastPassFrom):
		err = s.endMigration(ctx, org, m)
		if err == nil {
			return false, nil
		}
	case s.now().Before(lastPassFrom):
		return false, nil
	default:
		m.value.PassAt, m.value.Kind, m.value.Page = s.now(), 0, longPage
		err = s.migratePage(ctx, org, m)
	}
	if errors.Is(err, table.ErrCondition) || errors.Is(err, table.ErrBusy) { // another runner, or an admin, was first
		return table.Sleep(ctx, 20*time.Millisecond), nil
	}
	return err == nil, err
}

func (s *Store) migratePage(ctx context.Context, org string, m row[migration]) error {
	at := &m.value
	q := table.Query{PK: m.key.PK, Prefix: migratedKinds[at.Kind], After: at.After, Limit: at.Page}
	items, err := s.table.Range(ctx, q)
	if err != nil {
		return err
	}
	var page batch
	read, invites := 0, invitesRead{}
	for _, item := range items {
		if unlinked(item.Tag) {
			b, err := s.linksOfItem(ctx, org, item, *at, invites)
			if err != nil {
				return err
			}
			if !page.join(b) {
				break
			}
		}
		at.After = item.SK
		read++
	}
	if read == len(items) && read < q.Limit {
		at.Kind, at.After = at.Kind+1, ""
	}
	at.Page = shortPage
	if len(page.entries) == 0 {
		at.Page = longPage
	}
	return s.queue(ctx, org, &m, page)
}

// endMigration is for when every earlier link is sealed.
func (s *Store) endMigration(ctx context.Context, org string, m row[migration]) error {
	m.value.Ended = true
	b := batch{writes: []table.Write{{Op: table.Delete, Item: table.Item{Key: migratingKey(org)}}}}
	if err := b.add(s.migrationLink(org, record.Admin{Action: record.MigrationEnded}, s.now())); err != nil {
		return err
	}
	if err := s.queue(ctx, org, &m, b); err != nil {
		return err
	}
	s.chains.SealQueued(ctx, org, b.ids) // or else the sweep will
	return nil
}

// queue commits a batch with the migration's new state.
func (s *Store) queue(ctx context.Context, org string, m *row[migration], b batch) error {
	if !m.value.Ended {
		m.value.Waiting = append(m.value.Waiting, b.ids...)
	}
	state := m.save()
	m.tag = state.Tag
	return s.chains.Queue(ctx, org, b.entries, append(b.writes, state))
}

// A batch is links, and the writes that mark their items as linked.
type batch struct {
	ids     []string
	entries []ledger.Entry
	writes  []table.Write
}

func (b *batch) add(link record.Admin) error {
	entry, err := ledger.Admin(link)
	b.ids, b.entries = append(b.ids, link.RecordID), append(b.entries, entry)
	return err
}

// join adds other to b, if one commit can hold both and the migration's item.
func (b *batch) join(other batch) bool {
	both := batch{slices.Concat(b.ids, other.ids), slices.Concat(b.entries, other.entries), slices.Concat(b.writes, other.writes)}
	writes := 1 + len(both.writes)
	for _, e := range both.entries {
		writes += e.WritesToQueue()
	}
	if writes > table.MaxWrites {
		return false
	}
	*b = both
	return true
}
