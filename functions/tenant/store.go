// Package tenant keeps orgs and who may act for them: tokens, invites and
// enrolled daemons. A refusal is a [*wire.Problem]; any other error is the table's.
//
// The items, each holding JSON:
//
//	PK             SK
//	ORG#<org>      ORG              the org
//	ORG#<org>      TOKEN#<id>       a read or admin token
//	ORG#<org>      ADMIN#<id>       present while that admin token works, unless it expires
//	ORG#<org>      INVITE#<id>      an invite
//	ORG#<org>      DAEMON#<id>      a daemon
//	ORG#<org>      LISTED#<place>   a daemon's place in the short list
//	ORG#<org>      LISTING          how far older daemons have been given places
//	ORG#<org>      KEY#<thumbprint> the daemon that has or had this key; never removed
//	ORG#<org>      TRUST#<id>       a trust rule
//	ORG#<org>      TRUSTED#<n>      the rules in force for the repository with that id
//	ORG#<org>      WEBHOOK          its webhook secrets, encrypted
//	ORG#<org>      MIGRATION        how far its chain has caught up with the items above
//	MIGRATING      <org>            present while that migration is open
//	SECRET#<hash>  GRANT            all that a token may do, so authenticating is one read
//	SECRET#<hash>  INVITE           the org and id of an invite
//	IDENTITY#<hash> SPENT           a CI job's identity token has been used; it expires, as that job's read grant does
//
// A token or invite has 256 bits that nobody can guess, so a plain SHA-256 hides it.
package tenant

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A Store holds every org's tokens, invites and daemons.
type Store struct {
	// Now is the clock that invites, ephemeral hosts and replaced webhook secrets expire by.
	Now func() time.Time
	// MigrationTime is the least time for which an org's migration stays open.
	MigrationTime time.Duration

	table  table.Table
	chains *ledger.Ledger
	by     record.Actor
}

// New returns a store over t, which puts each change in the org's chain. The ledger must be over t too.
func New(t table.Table, chains *ledger.Ledger) *Store {
	return &Store{Now: time.Now, MigrationTime: DefaultMigrationTime, table: t, chains: chains, by: record.Actor{Kind: record.ByOperator}}
}

func (s *Store) now() time.Time { return s.Now().UTC().Truncate(time.Second) }

// The kinds of item in an org's partition, as prefixes of SK.
const (
	kindOrg     = "ORG"
	kindToken   = "TOKEN#"
	kindAdmin   = "ADMIN#"
	kindInvite  = "INVITE#"
	kindDaemon  = "DAEMON#"
	kindListed  = "LISTED#"
	kindListing = "LISTING"
	kindKey     = "KEY#"
	kindWebhook = "WEBHOOK"
)

func orgKey(org, kind, id string) table.Key { return table.Key{PK: "ORG#" + org, SK: kind + id} }
func grantKey(hash string) table.Key        { return table.Key{PK: "SECRET#" + hash, SK: "GRANT"} }
func inviteKey(hash string) table.Key       { return table.Key{PK: "SECRET#" + hash, SK: "INVITE"} }

// A row is an item as it was read. Every write gives an item a new tag, so a
// commit that lands late can't undo a newer one.
type row[T any] struct {
	key   table.Key
	tag   string
	value T
}

func load[T any](ctx context.Context, t table.Table, key table.Key) (row[T], error) {
	items, err := t.Get(ctx, key)
	item, found := items[key]
	if err != nil || !found {
		return row[T]{key: key}, err
	}
	r := row[T]{key: key, tag: item.Tag}
	return r, decode(item, &r.value)
}

// loadAll returns, by id, those of an org's items of one kind that exist.
func loadAll[T any](ctx context.Context, t table.Table, org, kind string, ids []string) (map[string]row[T], error) {
	if len(ids) == 0 {
		return nil, nil
	}
	keys := make([]table.Key, len(ids))
	for i, id := range ids {
		keys[i] = orgKey(org, kind, id)
	}
	items, err := t.Get(ctx, keys...)
	rows := make(map[string]row[T], len(items))
	for key, item := range items {
		r := row[T]{key: key, tag: item.Tag}
		if err := decode(item, &r.value); err != nil {
			return nil, err
		}
		rows[key.SK[len(kind):]] = r
	}
	return rows, err
}

func decode(item table.Item, into any) error {
	if err := json.Unmarshal(item.Data, into); err != nil {
		return fmt.Errorf("the item %s is damaged: %w", item.SK, err)
	}
	return nil
}

func (r row[T]) found() bool { return r.tag != "" }

func (r row[T]) unchanged() table.Condition { return table.Condition{Absent: !r.found(), Tag: r.tag} }

// save writes the row's value, unless the item has changed since it was read.
func (r row[T]) save() table.Write { return put(r.key, r.value, r.unchanged()) }

// check makes a commit fail if the item has changed since it was read.
func (r row[T]) check() table.Write {
	return table.Write{Op: table.Check, Item: table.Item{Key: r.key}, If: r.unchanged()}
}

func create(key table.Key, value any) table.Write {
	return put(key, value, table.Condition{Absent: true})
}

func put(key table.Key, value any, condition table.Condition) table.Write {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the values are this package's structs, their text already checked
	}
	return table.Write{Item: table.Item{Key: key, Tag: linkedTag + rand.Text(), Data: data}, If: condition}
}

const (
	// extraTries is for a fleet that enrols all at once, contending for one invite.
	extraTries = 6
	maxUnknown = 3
)

// lasting are the failures that trying again at once won't mend.
var lasting = []error{table.ErrInvalid, ledger.ErrCannotSign, ledger.ErrKeyDropped, ledger.ErrDamaged, ledger.ErrNotEnrolled}

// change commits what plan returns, planning again after each failure. A plan
// reads the table and returns no writes when its work is already there, which
// is how a commit of unknown outcome gets settled.
func (s *Store) change(ctx context.Context, org string, plan func() (action, error)) error {
	var failure error
	retry := table.Backoff{Extra: extraTries}
	for unknown, again := 0, true; ; again = retry.Wait(ctx) {
		planned, err := plan()
		switch {
		case len(planned.writes) == 0 && !errors.Is(err, table.ErrBusy):
			return err
		case !again || unknown == maxUnknown:
			return errors.Join(failure, ctx.Err())
		case err != nil:
			failure = err
		default:
			failure = s.commit(ctx, org, planned)
		}
		_, refused := errors.AsType[*wire.Problem](failure)
		switch {
		case errors.Is(failure, ledger.ErrCannotSign) && unknown > 0:
			// Not wrapped: an earlier attempt may yet land, so it can't be said that nothing was done.
			return errors.New("after a commit of unknown outcome: " + failure.Error())
		case failure == nil, refused, slices.ContainsFunc(lasting, func(e error) bool { return errors.Is(failure, e) }):
			return failure
		case !errors.Is(failure, table.ErrCondition) && !errors.Is(failure, table.ErrBusy):
			unknown++
		}
	}
}

// insert commits new items, of which the first has a key that only this call knows.
func (s *Store) insert(ctx context.Context, org string, link record.Admin, writes ...table.Write) error {
	return s.change(ctx, org, func() (action, error) {
		owner := orgKey(org, kindOrg, "")
		items, err := s.table.Get(ctx, writes[0].Key, owner)
		if _, done := items[writes[0].Key]; done || err != nil {
			return action{}, err
		}
		if _, exists := items[owner]; !exists {
			return action{}, ErrNoOrg
		}
		return action{link, writes}, nil
	})
}

// revoke sets the time that at points to in an item, unless it is set already,
// and commits the action that save returns for it.
func revoke[T any](
	ctx context.Context, s *Store, org string, key table.Key, noun string, at func(*T) *time.Time, save func(row[T]) (action, error),
) (T, error) {
	var item row[T]
	err := s.change(ctx, org, func() (_ action, err error) {
		item, err = load[T](ctx, s.table, key)
		switch {
		case err != nil:
			return action{}, err
		case !item.found():
			return action{}, missing(noun)
		case !at(&item.value).IsZero():
			return action{}, nil
		}
		*at(&item.value) = s.now()
		return save(item)
	})
	return item.value, err
}

// list returns a page of one kind of item, oldest first. T is the part of the
// stored value that callers may see.
func list[T any](ctx context.Context, t table.Table, org, kind, after string, limit int) (wire.List[T], error) {
	q := table.Query{PK: orgKey(org, kind, "").PK, Prefix: kind, Limit: limit + 1}
	if after != "" {
		q.After = kind + after
	}
	items, err := t.Range(ctx, q)
	if err != nil {
		return wire.List[T]{}, err
	}
	page := wire.List[T]{Items: make([]T, min(len(items), limit))}
	if len(items) > limit {
		page.Next = new(items[limit-1].SK[len(kind):])
	}
	for i := range page.Items {
		if err := decode(items[i], &page.Items[i]); err != nil {
			return wire.List[T]{}, err
		}
	}
	return page, nil
}
