package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

const copiedOrgsPK = "ORGS"

// stampKey's tag says, in the table and in the copy, when access last changed. The table gets it first.
var stampKey = table.Key{PK: "LOCAL", SK: "ACCESS"}

// A copiedTable keeps its tokens, invites and hosts in a second file too,
// so that putting back an older table revives nothing that has been revoked.
type copiedTable struct {
	table.Table
	copy table.Table
	log  *slog.Logger

	mu    sync.Mutex
	stamp int64
}

// withAccessCopy revokes again what a restore of c's table has revived, and returns the table to serve from.
func withAccessCopy(ctx context.Context, c Config, accessCopy table.Table, orgs []string) (table.Table, error) {
	inTable, tableErr := stampOf(ctx, c.Table)
	inCopy, copyErr := stampOf(ctx, accessCopy)
	if err := errors.Join(tableErr, copyErr); err != nil {
		return nil, err
	}
	tenants := newTenants(c, ledger.New(c.Table, c.Ring, c.Log))
	for items, err := range table.Pages(ctx, accessCopy, table.Query{PK: copiedOrgsPK, Limit: wire.MaxLimit}) {
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			orgs = append(orgs, item.SK)
			if inTable >= inCopy {
				continue
			}
			revoked, err := tenants.RevokeAsIn(ctx, accessCopy, item.SK)
			for _, what := range revoked {
				c.Log.Warn("the table is older than "+accessFile+", so this has been revoked again", "org", item.SK, "what", what)
			}
			if err != nil {
				return nil, fmt.Errorf("the table is older than %s, and what was revoked since can't be revoked again: %w; "+
					"to let it work again, delete that file", accessFile, err)
			}
		}
	}
	t := &copiedTable{Table: c.Table, copy: accessCopy, log: c.Log, stamp: max(inTable, inCopy)}
	slices.Sort(orgs)
	for _, org := range slices.Compact(orgs) {
		t.report(t.catchUp(ctx, org))
	}
	return t, nil
}

func stampOf(ctx context.Context, t table.Table) (int64, error) {
	items, err := t.Get(ctx, stampKey)
	stamp, _ := strconv.ParseInt(items[stampKey].Tag, 10, 64) // with none, it is as old as can be
	return stamp, err
}

// Commit never fails for the copy's sake: a revocation must hold even so.
func (t *copiedTable) Commit(ctx context.Context, writes ...table.Write) error {
	err := t.Table.Commit(ctx, writes...)
	if errors.Is(err, table.ErrCondition) || errors.Is(err, table.ErrBusy) || errors.Is(err, table.ErrInvalid) {
		return err
	}
	changed := map[string][]table.Key{}
	for _, w := range writes {
		if org, ok := tenant.OrgOf(w.Key); ok && w.Op == table.Put {
			changed[org] = append(changed[org], w.Key)
		}
	}
	for org, keys := range changed {
		t.report(t.copyItems(context.WithoutCancel(ctx), org, keys))
	}
	return err
}

// catchUp copies what a crash, or a release that kept no copy, has left out.
func (t *copiedTable) catchUp(ctx context.Context, org string) error {
	for items, err := range table.Pages(ctx, t.Table, table.Query{PK: tenant.KeyOfOrg(org).PK, Limit: wire.MaxLimit}) {
		keys := make([]table.Key, len(items))
		for i, item := range items {
			keys[i] = item.Key
		}
		if err == nil {
			err = t.copyItems(ctx, org, keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyItems reads the items under a lock, so that the copy never goes back to an earlier version of one.
func (t *copiedTable) copyItems(ctx context.Context, org string, keys []table.Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	keys = append(keys, tenant.KeyOfOrg(org))
	items, tableErr := t.Get(ctx, keys...)
	copied, copyErr := t.copy.Get(ctx, keys...)
	var writes []table.Write
	for key, item := range items {
		if copied[key].Tag != item.Tag {
			writes = append(writes, table.Write{Item: item})
		}
	}
	if err := errors.Join(tableErr, copyErr); err != nil || len(writes) == 0 {
		return err
	}
	t.stamp = max(t.stamp+1, time.Now().UnixNano())
	stamp := table.Write{Item: table.Item{Key: stampKey, Tag: strconv.FormatInt(t.stamp, 10)}}
	if err := table.CommitWhenFree(ctx, t.Table, stamp); err != nil {
		return err
	}
	listed := table.Write{Item: table.Item{Key: table.Key{PK: copiedOrgsPK, SK: org}}}
	for chunk := range slices.Chunk(writes, table.MaxWrites-2) {
		if err := t.copy.Commit(ctx, append(chunk, stamp, listed)...); err != nil {
			return err
		}
	}
	return nil
}

func (t *copiedTable) report(err error) {
	if err != nil {
		t.log.Error(accessFile+" is behind the table until the next start", "error", err)
	}
}
