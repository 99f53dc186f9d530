package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// hostStatus lists hosts with what the chain says of each. Who is enrolled or revoked comes from the
// tenant's items, since a revocation holds before its link is sealed.
func (s *server) hostStatus(c *call) (reply, error) {
	p, err := c.params("show", "after", "limit")
	if err != nil {
		return reply{}, err
	}
	limit, err := p.number("limit", wire.MaxHostStatuses/2, 1, wire.MaxHostStatuses)
	if err != nil {
		return reply{}, err
	}
	if p["after"] != "" && !record.ValidID(p["after"]) {
		return reply{}, malformed(`after must be the "next" of the page before`)
	}
	list := s.tenants.CurrentDaemons
	switch cmp.Or(p["show"], "current") {
	case "current":
	case "all":
		list = s.tenants.Daemons
	case "failing":
		page, err := s.failingHosts(c.Context(), c.grant.Org, p["after"], int(limit))
		return jsonReply(http.StatusOK, page), err
	default:
		return reply{}, malformed("show must be current, failing or all")
	}
	daemons, err := list(c.Context(), c.grant.Org, p["after"], int(limit))
	if err != nil {
		return reply{}, err
	}
	page, err := s.withHistories(c.Context(), c.grant.Org, daemons)
	return jsonReply(http.StatusOK, page), err
}

func (s *server) withHistories(ctx context.Context, org string, daemons wire.List[wire.Daemon]) (wire.HostStatuses, error) {
	ids := make([]string, len(daemons.Items))
	for i, d := range daemons.Items {
		ids[i] = d.ID
	}
	histories, coverage, err := s.views.HostHistories(ctx, org, ids)
	page := wire.HostStatuses{Coverage: coverage, Next: daemons.Next}
	for i, d := range daemons.Items {
		page.Hosts = append(page.Hosts, wire.HostStatus{Host: d, HostHistory: histories[i]})
	}
	return page, err
}

func (s *server) failingHosts(ctx context.Context, org, after string, limit int) (wire.HostStatuses, error) {
	failing, coverage, err := s.views.FailingHosts(ctx, org, s.tenants.Now(), after, limit)
	if err != nil {
		return wire.HostStatuses{}, err
	}
	var ids []string
	histories := map[string]wire.HostHistory{}
	for _, host := range failing.Items {
		ids = append(ids, host.ID)
		histories[host.ID] = host.HostHistory
	}
	daemons, err := s.tenants.DaemonsByID(ctx, org, ids)
	page := wire.HostStatuses{Coverage: coverage, Next: failing.Next}
	for _, d := range daemons {
		page.Hosts = append(page.Hosts, wire.HostStatus{Host: d, HostHistory: histories[d.ID]})
	}
	return page, err
}
