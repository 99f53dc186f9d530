package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

func (s *server) createTrust(acting *tenant.Store, ctx context.Context, org string, req wire.TrustRequest) (wire.TrustRule, error) {
	return acting.CreateTrust(ctx, org, s.issuer.URL(), s.issuer.Forge(), req)
}

func (s *server) jobToken(c *call) (reply, error) {
	var req wire.IdentityTokenRequest
	if err := c.decode(&req); err != nil {
		return reply{}, err
	}
	token, err := s.tenants.JobToken(c.Context(), s.issuer, c.Host, req)
	if err != nil {
		return reply{}, c.blameIssuer(err)
	}
	c.grant = tenant.Grant{Org: req.OrgID, TokenID: token.ID} // for the log
	return jsonReply(http.StatusCreated, token), nil
}

func (s *server) enrolJob(c *call) (reply, error) {
	var req wire.IdentityEnrolRequest
	if err := c.decode(&req); err != nil {
		return reply{}, err
	}
	daemon, err := s.tenants.EnrolJob(c.Context(), s.issuer, c.Host, req)
	c.grant = tenant.Grant{Org: daemon.OrgID, Daemon: wire.Daemon{ID: daemon.ID}} // for the log
	return jsonReply(http.StatusCreated, daemon), c.blameIssuer(err)
}

// blameIssuer keeps the issuer's outage from being told as ours.
func (c *call) blameIssuer(err error) error {
	if !errors.Is(err, tenant.ErrIssuerAway) {
		return err
	}
	c.fault = err
	return wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable,
		"%v, so the identity token can't be checked; try again in a minute, and if it lasts tell the control plane's operator%s",
		tenant.ErrIssuerAway, reference(c.Context()))
}
