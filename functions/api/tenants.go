package api

import (
	"context"
	"net/http"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func whoami(c *call) (reply, error) {
	g := c.grant
	return jsonReply(http.StatusOK, wire.Caller{
		OrgID: g.Org, Scope: g.Scope, Repos: g.Repos, ExpiresAt: g.ExpiresAt,
		DaemonID: g.Daemon.ID, PublicKey: g.Daemon.PublicKey, Owner: g.Daemon.Owner, HostRepos: g.Daemon.Repos,
	}), nil
}

func (s *server) enrol(c *call) (reply, error) {
	var req wire.EnrolRequest
	if err := c.decode(&req); err != nil {
		return reply{}, err
	}
	daemon, err := s.tenants.Enrol(c.Context(), req)
	c.grant = tenant.Grant{Org: daemon.OrgID, Daemon: wire.Daemon{ID: daemon.ID}} // for the log
	return jsonReply(http.StatusCreated, daemon), err
}

func (s *server) replaceKey(c *call) (reply, error) {
	var req wire.HostKeyRequest
	if err := c.decode(&req); err != nil {
		return reply{}, err
	}
	daemon, err := s.tenants.As(c.grant.Actor()).ReplaceKey(c.Context(), c.grant.Org, c.grant.Daemon.ID, req)
	return jsonReply(http.StatusOK, daemon), err
}

func creating[Request, T any](
	s *server, create func(*tenant.Store, context.Context, string, Request) (T, error), id func(T) string,
) handler {
	return func(c *call) (reply, error) {
		var req Request
		if err := c.decode(&req); err != nil {
			return reply{}, err
		}
		made, err := create(s.tenants.As(c.grant.Actor()), c.Context(), c.grant.Org, req)
		c.target = id(made)
		return jsonReply(http.StatusCreated, made), err
	}
}

func listing[T any](list func(ctx context.Context, org, after string, limit int) (wire.List[T], error), also ...string) handler {
	return func(c *call) (reply, error) {
		p, err := c.params(append([]string{"after", "limit"}, also...)...)
		if err != nil {
			return reply{}, err
		}
		limit, err := p.limit()
		if err != nil {
			return reply{}, err
		}
		if p["after"] != "" && !record.ValidID(p["after"]) {
			return reply{}, malformed(`after must be the "next" of the page before`)
		}
		page, err := list(c.Context(), c.grant.Org, p["after"], limit)
		return jsonReply(http.StatusOK, page), err
	}
}

// hosts lists an org's hosts. all says whether expired runners are among them, unless the caller does.
func (s *server) hosts(all bool) handler {
	return func(c *call) (reply, error) {
		whole, err := params{"all": c.URL.Query().Get("all")}.flag("all", all)
		switch {
		case err != nil:
			return reply{}, err
		case whole:
			return listing(s.tenants.Daemons, "all")(c)
		}
		return listing(s.tenants.CurrentDaemons, "all")(c)
	}
}

// doubting is revoking for what can put records in doubt.
func doubting[T any](s *server, revoke func(*tenant.Store, context.Context, string, string, *wire.Revocation) (T, error)) handler {
	return func(c *call) (reply, error) {
		extent, err := s.extent(c)
		if err != nil {
			return reply{}, err
		}
		return revoking(s, func(tenants *tenant.Store, ctx context.Context, org, id string) (T, error) {
			return revoke(tenants, ctx, org, id, extent)
		})(c)
	}
}

// extent returns nil if the request leaves a revocation's extent to the default.
func (s *server) extent(c *call) (*wire.Revocation, error) {
	p, err := c.params("from_seq", "retired")
	switch {
	case err != nil || len(p) == 0:
		return nil, err
	case p["retired"] == "true" && p["from_seq"] == "":
		return &wire.Revocation{Retired: true}, nil
	case p["retired"] != "":
		return nil, malformed("give from_seq, or retired=true, or neither")
	}
	from, err := p.number("from_seq", 0, 1, maxSeq)
	if err != nil {
		return nil, err
	}
	length, err := s.ledger.Length(c.Context(), c.grant.Org)
	if err == nil && from > length+1 {
		err = wire.Problemf(http.StatusBadRequest, wire.CodeOutOfRange,
			"the org's chain ends at seq %d, so there is no seq %d to start from, and nothing was revoked; "+
				"`countersign show JOB` gives a job's seq", length, from)
	}
	return &wire.Revocation{FromSeq: from}, err
}

func revoking[T any](s *server, revoke func(*tenant.Store, context.Context, string, string) (T, error)) handler {
	return func(c *call) (reply, error) {
		id, err := c.id()
		if err != nil {
			return reply{}, err
		}
		revoked, err := revoke(s.tenants.As(c.grant.Actor()), c.Context(), c.grant.Org, id)
		if err == nil {
			c.target = id
		}
		return jsonReply(http.StatusOK, revoked), err
	}
}
