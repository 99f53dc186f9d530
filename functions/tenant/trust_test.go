package tenant_test

import (
	"context"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

// An obliging issuer takes any token for a job of acme/shop.
type obliging string

func (o obliging) URL() string { return string(o) }
func (obliging) Forge() string { return "github.com" }

func (o obliging) Verify(_ context.Context, token string, _ tenant.Purpose) (tenant.Identity, error) {
	return tenant.Identity{
		Issuer: o.URL(), Forge: o.Forge(), Expires: time.Now().Add(time.Minute), TokenID: token, Repo: "acme/shop", RepoID: 7,
	}, nil
}

func TestARuleDoesNotPassToAnotherIssuer(t *testing.T) {
	onPlane(t, func(p *plane, ctx context.Context) {
		s, job := p.store(), wire.IdentityTokenRequest{OrgID: "acme", IDToken: "token"}
		for _, issuer := range []obliging{"https://first.example", "https://second.example"} {
			refused(t, wire.CodeForbidden)(s.JobToken(ctx, issuer, "", job))
			must(s.CreateTrust(ctx, "acme", issuer.URL(), issuer.Forge(), wire.TrustRequest{Repo: "acme/shop", RepoID: 7}))
			must(s.JobToken(ctx, issuer, "", job))
		}
	})
}
