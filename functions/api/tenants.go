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
		OrgID: g.Org, Scope: g.Scope, DaemonID: g.Daemon.ID, PublicKey: g.Daemon.PublicKey, Repos: g.Repos, ExpiresAt: g.ExpiresAt,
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

func creating[Request, T any](s *server, create func(*tenant.Store, context.Context, string, Request) (T, error), id func(T) string) handler {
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

func listing[T any](list func(ctx context.Context, org, after string, limit int) (wire.List[T], error)) handler {
	return func(c *call) (reply, error) {
		p, err := c.params("after", "limit")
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
