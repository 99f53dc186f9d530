// Package issuer checks the identity tokens of CI jobs against the deployment's OpenID Connect issuer.
// Of the functions, only api links it.
package issuer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

// An Issuer is a [tenant.Issuer]. It asks for its keys when the first token comes, and not before.
type Issuer struct {
	url, host string
	now       func() time.Time
	keys      keyCache
}

// New returns the issuer at a URL; with none, every token is refused. Its tokens must be made for the control
// plane at host. That may be empty only behind a gateway that vouches for each request's host name, as API Gateway does.
func New(issuerURL, host string, now func() time.Time) *Issuer {
	return &Issuer{url: issuerURL, host: host, now: now, keys: keyCache{issuer: issuerURL, now: now}}
}

// URL returns the issuer's address.
func (i *Issuer) URL() string { return i.url }

// Forge returns the host of the repositories for which the issuer speaks.
func (i *Issuer) Forge() string {
	u, err := url.Parse(i.url)
	switch {
	case err != nil:
	case u.Path == "/_services/token": // Enterprise Server
		return u.Hostname()
	case strings.HasSuffix(u.Hostname(), ".ghe.com"):
		return strings.TrimPrefix(u.Hostname(), "token.actions.")
	}
	return "github.com"
}

// Verify returns what a token says, if the issuer made it for that purpose and it is still good.
func (i *Issuer) Verify(ctx context.Context, token string, purpose tenant.Purpose) (tenant.Identity, error) {
	var id tenant.Identity
	if i.url == "" {
		return id, refused("this control plane has no issuer of identities")
	}
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return id, refused("it is not a JWT signed with RS256")
	}
	key, err := i.keys.get(ctx, signed.Signatures[0].Header.KeyID)
	if err != nil {
		return id, err
	}
	// The audience is checked below, where the refusal can name the right one.
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: []string{oidc.RS256}, Now: i.now}
	verified, err := oidc.NewVerifier(i.url, key, config).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return id, wire.Problemf(http.StatusUnauthorized, wire.CodeExpired, "the identity token has expired; ask the runner for another")
	}
	if err != nil { // the library's words would quote the token's
		return id, refused("%s did not sign it as its own, or it is not valid yet", i.url)
	}
	audience := wire.Audience(cmp.Or(i.host, purpose.Host), purpose.Org, purpose.KeyID)
	if !slices.Equal(verified.Audience, []string{audience}) {
		return id, refused("its audience must be %s alone (behind a proxy, the operator sets KIWI_OIDC_HOST to the name that jobs use)", audience)
	}
	if verified.Claims(&id) != nil || id.TokenID == "" || id.Repo == "" || id.RepoID <= 0 {
		return id, refused("it lacks the claims jti, repository and repository_id as GitHub writes them")
	}
	id.Issuer, id.Forge, id.Expires = i.url, i.Forge(), verified.Expiry
	return id, nil
}

func refused(format string, args ...any) error {
	return wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthenticated, "the identity token is refused: "+format, args...)
}
