package tenant

import (
	"context"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

type storedDaemon struct {
	wire.Daemon
	InviteID  string `json:"invite_id"`
	TokenHash string `json:"token_hash"`
}

// saveDaemon writes a daemon and its token's grant, which must never disagree.
func saveDaemon(daemon row[storedDaemon]) []table.Write {
	d := daemon.value
	grant := Grant{Org: d.OrgID, Scope: wire.ScopeAttest, RevokedAt: d.RevokedAt, Daemon: d.Daemon}
	grant.Daemon.EarlierKeys = nil // every request reads the grant
	return []table.Write{daemon.save(), put(grantKey(d.TokenHash), grant, table.Condition{})}
}

// Daemons returns up to limit of an org's daemons, oldest first, after the one
// with that id. Revoked and expired ones stay listed: their records are still valid.
func (s *Store) Daemons(ctx context.Context, org, after string, limit int) (wire.List[wire.Daemon], error) {
	return list[wire.Daemon](ctx, s.table, org, kindDaemon, after, limit)
}

// RevokeDaemon ends a daemon's token and bars its key from the org. Revoking it
// again changes nothing.
func (s *Store) RevokeDaemon(ctx context.Context, org, id string) (wire.Daemon, error) {
	daemon, err := revoke(ctx, s, org, orgKey(org, kindDaemon, id), "daemon", func(d *storedDaemon) *time.Time { return &d.RevokedAt },
		func(daemon row[storedDaemon]) (action, error) {
			link := hostLink(record.HostRevoked, daemon.value)
			link.Revocation = record.Known(record.Revocation{Retired: record.Known(false)})
			return action{link, saveDaemon(daemon)}, nil
		})
	return daemon.Daemon, err
}
