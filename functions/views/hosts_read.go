package views

import (
	"context"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

// HostHistories returns what the chain says of each of those hosts, in their order.
func (s *Store) HostHistories(ctx context.Context, org string, ids []string) ([]wire.HostHistory, wire.Coverage, error) {
	histories := make([]wire.HostHistory, len(ids))
	coverage, err := s.read(ctx, hostsView, org, func(state *state) error {
		hosts, err := readHosts(ctx, state, ids)
		for i, host := range hosts {
			histories[i] = host.HostHistory
		}
		return err
	})
	return histories, coverage, err
}

// A FailingHost is one on which a failed integrity check stands.
type FailingHost struct {
	ID, Name string
	wire.HostHistory
}

// FailingHosts returns a page of the hosts that need attention: those on which a failure stands, and that are
// neither revoked nor expired at now. A page may be short, or empty, and still have a next.
func (s *Store) FailingHosts(
	ctx context.Context, org string, now time.Time, after string, limit int,
) (page wire.List[FailingHost], coverage wire.Coverage, err error) {
	coverage, err = s.read(ctx, hostsView, org, func(state *state) error {
		page = wire.List[FailingHost]{}
		keys, err := state.keys(ctx, failingPart, table.Query{After: max(after, expiryPrefix(now.Unix()+1)), Limit: limit + 1})
		if err != nil {
			return err
		}
		if len(keys) > limit {
			keys, page.Next = keys[:limit], &keys[limit-1].sk
		}
		ids := make([]string, len(keys))
		for i, k := range keys {
			ids[i] = k.sk[len(expiryPrefix(0)):]
		}
		hosts, err := readHosts(ctx, state, ids)
		for i, host := range hosts {
			if host.Failing() && host.InviteRevoked == nil {
				page.Items = append(page.Items, FailingHost{ids[i], host.Name, host.HostHistory})
			}
		}
		return err
	})
	return page, coverage, err
}

// readHosts returns copies of the hosts' items, with their revocations applied. That takes two calls to the table,
// and a few more for each host that has only a part of many records in doubt.
func readHosts(ctx context.Context, s *state, ids []string) ([]hostItem, error) {
	keys := make([]key, len(ids))
	for i, id := range ids {
		keys[i] = hostItemKey(id)
	}
	if err := s.load(ctx, keys...); err != nil {
		return nil, err
	}
	hosts := make([]hostItem, len(ids))
	var invites []key
	for i, k := range keys {
		host, err := get[hostItem](ctx, s, k)
		if err != nil {
			return nil, err
		}
		if host != nil {
			hosts[i] = *host
		}
		for _, in := range hosts[i].Spells {
			if in.Invite != "" {
				invites = append(invites, inviteItemKey(in.Invite))
			}
		}
	}
	err := s.load(ctx, invites...)
	for i := 0; i < len(hosts) && err == nil; i++ {
		err = hosts[i].applyRevocations(ctx, s, ids[i])
	}
	return hosts, err
}

// SoleInvites returns, for each of those hosts that the chain knows and has no revocation of, the only invite under which
// it has been. It leaves out a host that has had several, and all hosts while the view is behind.
func (s *Store) SoleInvites(ctx context.Context, org string, ids []string) (map[string]string, error) {
	var invites map[string]string
	coverage, err := s.read(ctx, hostsView, org, func(state *state) error {
		invites = map[string]string{}
		hosts, err := readHosts(ctx, state, ids)
		for i, host := range hosts {
			if len(host.Spells) == 1 && host.Revoked == nil && host.InviteRevoked == nil {
				invites[ids[i]] = host.Spells[0].Invite
			}
		}
		return err
	})
	if err != nil || coverage.Through < coverage.Length {
		return nil, err
	}
	return invites, nil
}
