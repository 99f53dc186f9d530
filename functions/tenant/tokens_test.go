package tenant_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

func TestWhenTokensExpire(t *testing.T) {
	s, ctx, now := storeOver(tabletest.NewMemory()), t.Context(), time.Now().Truncate(time.Second)
	s.Now = func() time.Time { return now }
	first := must(s.CreateOrg(ctx, "acme"))
	create := func(req wire.TokenRequest) wire.Token { return must(s.CreateToken(ctx, "acme", req)) }
	read, lasting := create(wire.TokenRequest{Scope: wire.ScopeRead}), create(wire.TokenRequest{Scope: wire.ScopeRead, NeverExpires: true})
	brief := create(wire.TokenRequest{Scope: wire.ScopeAdmin, ExpiresIn: 60})

	// An admin token that will expire can't be the org's only way in.
	refused(t, wire.CodeConflict)(s.RevokeToken(ctx, "acme", first.ID))
	must(s.Authenticate(ctx, brief.Secret))

	now = now.Add(tenant.DefaultReadTokenLife - time.Second)
	must(s.Authenticate(ctx, read.Secret))
	refused(t, wire.CodeExpired)(s.Authenticate(ctx, brief.Secret))
	now = now.Add(time.Second)
	refused(t, wire.CodeExpired)(s.Authenticate(ctx, read.Secret))
	now = now.Add(2 * tenant.MaxTokenLife)
	must(s.Authenticate(ctx, lasting.Secret))
	must(s.Authenticate(ctx, first.Secret))
	must(s.RevokeToken(ctx, "acme", brief.ID))

	for _, req := range []wire.TokenRequest{
		{Scope: wire.ScopeRead, ExpiresIn: -1}, {Scope: wire.ScopeRead, ExpiresIn: 1 << 62},
		{Scope: wire.ScopeRead, ExpiresIn: 1, NeverExpires: true}, {Scope: wire.ScopeRead, Repos: []string{}},
		{Scope: wire.ScopeRead, Repos: []string{""}}, {Scope: wire.ScopeAdmin, Repos: []string{"acme/shop"}},
	} {
		refused(t, wire.CodeMalformed)(s.CreateToken(ctx, "acme", req))
	}
}

func TestEnrollingAgainChangesNoOwnerOrRepository(t *testing.T) {
	s, ctx := storeOver(tabletest.NewMemory()), t.Context()
	must(s.CreateOrg(ctx, "acme"))
	enrol := func(owner string, repos ...string) (wire.Daemon, error) {
		return s.Enrol(ctx, enrolment(must(s.CreateInvite(ctx, "acme", wire.InviteRequest{Owner: owner, Repos: repos})), 1))
	}
	must(enrol("gh:ana", "acme/a", "acme/b"))
	refused(t, wire.CodeConflict)(enrol("gh:bo", "acme/a", "acme/b"))
	refused(t, wire.CodeConflict)(enrol("", "acme/a", "acme/b"))
	refused(t, wire.CodeConflict)(enrol("gh:ana"))
	refused(t, wire.CodeConflict)(enrol("gh:ana", "acme/a", "acme/c"))
	if again := must(enrol("@Ana", "acme/B", "acme/a")); again.Owner != "gh:ana" || again.Repos[0] != "github.com/acme/a" {
		t.Errorf("it became %+v", again)
	}
}
