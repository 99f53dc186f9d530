// Package api is the control plane's HTTP interface, as plain handlers.
package api

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/wire"
)

type server struct {
	tenants *tenant.Store
	secrets *tenant.WebhookSecrets
	ledger  *ledger.Ledger
	merges  *forge.Matcher
	views   *views.Store
	issuer  tenant.Issuer
}

// New returns the handler of the api function.
func New(
	tenants *tenant.Store, secrets *tenant.WebhookSecrets, l *ledger.Ledger, merges *forge.Matcher, indexes *views.Store,
	issuer tenant.Issuer, log *slog.Logger,
) http.Handler {
	return newRouter(log, append((&server{tenants, secrets, l, merges, indexes, issuer}).routes(), pages()...))
}

// Routes returns the "METHOD /path/{param}" patterns that [New] serves.
func Routes() []string { return patterns(new(server).routes()) }

func (s *server) routes() []route {
	anyone := s.allow(wire.ScopeRead, wire.ScopeAdmin, wire.ScopeAttest)
	host, admin := s.allow(wire.ScopeAttest), s.allow(wire.ScopeAdmin)
	return []route{
		{"POST /api/v1/attestations", host(s.attest)},
		{"GET /api/v1/jobs", anyone(s.jobs)},
		{"GET /api/v1/jobs/{id}/record", anyone(s.jobRecord)},
		{"GET /api/v1/records", anyone(s.records)},
		{"POST /api/v1/records/find", anyone(s.find)},
		{"GET /api/v1/repo-names", s.allow(wire.ScopeRead, wire.ScopeAdmin)(s.repoNames)},
		{"GET /api/v1/changes", s.allow(wire.ScopeRead, wire.ScopeAdmin)(s.changes)},
		{"GET /api/v1/changes/{seq}", s.allow(wire.ScopeRead, wire.ScopeAdmin)(s.change)},
		{"GET /api/v1/jobs/{id}/bundle", anyone(s.bundle)},
		{"GET /api/v1/checkpoint", anyone(s.checkpoint)},
		{"GET /api/v1/inclusion", anyone(proving("seq", "size", s.ledger.Inclusion))},
		{"GET /api/v1/consistency", anyone(proving("from", "to", s.ledger.Consistency))},
		{"GET /api/v1/hosts", s.allow(wire.ScopeRead, wire.ScopeAdmin)(orgWide(s.hosts(false)))},
		{"GET /api/v1/host-status", s.allow(wire.ScopeRead, wire.ScopeAdmin)(orgWide(s.hostStatus))},
		{"GET /api/v1/overview", s.allow(wire.ScopeRead, wire.ScopeAdmin)(s.overview)},
		{"GET /api/v1/whoami", anyone(whoami)},
		{"POST /api/v1/tokens", admin(creating(s, (*tenant.Store).CreateToken, func(t wire.Token) string { return t.ID }))},
		{"GET /api/v1/tokens", admin(listing(s.tenants.Tokens))},
		{"DELETE /api/v1/tokens/{id}", admin(revoking(s, (*tenant.Store).RevokeToken))},
		{"POST /api/v1/invites", admin(creating(s, (*tenant.Store).CreateInvite, func(i wire.Invite) string { return i.ID }))},
		{"GET /api/v1/invites", admin(listing(s.tenants.Invites))},
		{"DELETE /api/v1/invites/{id}", admin(doubting(s, (*tenant.Store).RevokeInvite))},
		{"POST /api/v1/daemons", s.enrol},
		{"GET /api/v1/daemons", admin(s.hosts(true))},
		{"DELETE /api/v1/daemons/{id}", admin(doubting(s, (*tenant.Store).RevokeDaemon))},
		{"POST /api/v1/trust-rules", admin(creating(s, s.createTrust, func(r wire.TrustRule) string { return r.ID }))},
		{"GET /api/v1/trust-rules", admin(listing(s.tenants.TrustRules))},
		{"DELETE /api/v1/trust-rules/{id}", admin(revoking(s, (*tenant.Store).RevokeTrust))},
		{"POST /api/v1/identity/token", s.jobToken},
		{"POST /api/v1/identity/host", s.enrolJob},
		{"POST /api/v1/host-key", host(s.replaceKey)},
		{"POST /api/v1/webhook-secret", admin(s.webhookSecret)},
		{"DELETE /api/v1/webhook-secret", admin(s.revokeWebhookSecrets)},
		{"GET /openapi.json", describe},
		{"GET /api/v1/openapi.json", describe},
	}
}

// allow returns a guard that admits only tokens of those scopes.
func (s *server) allow(scopes ...wire.Scope) func(handler) handler {
	return func(next handler) handler {
		return func(c *call) (reply, error) {
			words := strings.Fields(c.Header.Get("Authorization"))
			if len(words) < 2 || !strings.EqualFold(words[0], "Bearer") {
				return reply{}, wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthenticated,
					"the request has no token; set KIWI_TOKEN, or send the header `Authorization: Bearer TOKEN`")
			}
			var err error
			c.grant, err = s.tenants.Authenticate(c.Context(), strings.Join(words[1:], " "))
			if err != nil {
				return reply{}, err
			}
			if !slices.Contains(scopes, c.grant.Scope) {
				return reply{}, wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
					"this needs a token of scope %s, and this one's is %s; %s", scopes[0], c.grant.Scope, howToGet[scopes[0]])
			}
			return next(c)
		}
	}
}

var howToGet = map[wire.Scope]string{
	wire.ScopeRead:   "set KIWI_TOKEN to a read token",
	wire.ScopeAdmin:  "set KIWI_TOKEN to an admin token",
	wire.ScopeAttest: "a host gets one from `countersign enroll`",
}
