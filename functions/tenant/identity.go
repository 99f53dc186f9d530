package tenant

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// JobTokenLife is how long the read token of a CI job works.
const JobTokenLife = 15 * time.Minute

// keptLonger keeps an item past its use, for clocks that differ.
const keptLonger = time.Hour

// An Issuer vouches for CI jobs.
type Issuer interface {
	// Verify refuses a token with a [*wire.Problem], or gives [ErrIssuerAway].
	Verify(ctx context.Context, token string, purpose Purpose) (Identity, error)
	// Forge is the host of the repositories for which it speaks.
	Forge() string
	// URL is the Issuer of its identities.
	URL() string
}

// ErrIssuerAway reports that the issuer's keys can't be had, so a token is neither good nor bad.
var ErrIssuerAway = errors.New("the issuer of CI identities didn't answer")

// A Purpose is what an identity token was presented for: the parts of a [wire.Audience].
type Purpose struct{ Host, Org, KeyID string }

// An Identity is a CI job, as its issuer's token describes it. The tags are GitHub's claims.
type Identity struct {
	Issuer   string    `json:"-"`
	Forge    string    `json:"-"`
	Expires  time.Time `json:"-"`
	TokenID  string    `json:"jti"`
	Repo     string    `json:"repository"`
	RepoID   int64     `json:"repository_id,string"`
	Workflow string    `json:"job_workflow_ref"`
	Ref      string    `json:"ref"`
	Actor    string    `json:"actor"`
}

// JobToken exchanges a CI job's identity for a token that reads its repository's records, under its other names too.
// It is in no list and has no link: the rule that allows it has both. host is where the request came to.
func (s *Store) JobToken(ctx context.Context, issuer Issuer, host string, req wire.IdentityTokenRequest) (wire.Token, error) {
	if req.Nonce != "" && len(req.Nonce) < 16 {
		return wire.Token{}, malformed("nonce must be at least 16 random characters, or left out")
	}
	id, err := identify(ctx, issuer, req.IDToken, Purpose{Host: host, Org: req.OrgID})
	if err != nil {
		return wire.Token{}, err
	}
	secret := hostToken(req.IDToken, []byte(cmp.Or(req.Nonce, rand.Text())))
	var grant Grant
	for retry := (table.Backoff{}); ; {
		var writes []table.Write
		grant, writes, err = s.planJobToken(ctx, req.OrgID, id, hashOf(secret))
		if len(writes) > 0 {
			err = s.table.Commit(ctx, writes...)
		}
		if _, refused := errors.AsType[*wire.Problem](err); err == nil || refused || !retry.Wait(ctx) {
			break
		}
	}
	if err != nil {
		return wire.Token{}, err
	}
	return wire.Token{
		ID: grant.TokenID, Scope: grant.Scope, Repos: grant.Repos, Secret: secret,
		CreatedAt: grant.ExpiresAt.Add(-JobTokenLife), ExpiresAt: grant.ExpiresAt,
	}, nil
}

func (s *Store) planJobToken(ctx context.Context, org string, id Identity, tokenHash string) (Grant, []table.Write, error) {
	_, rules, err := s.rulesFor(ctx, org, id)
	if err != nil {
		return Grant{}, nil, err
	}
	spending, err := s.spendIdentity(ctx, id, tokenHash)
	if err != nil {
		return Grant{}, nil, err
	}
	if spending == nil {
		given, err := load[Grant](ctx, s.table, grantKey(tokenHash))
		if err == nil && !given.found() {
			err = table.ErrBusy // a duplicate's commit, seen in part
		}
		return given.value, nil, err
	}
	repos, err := s.chains.ReadableBy(ctx, org, rules[0].Repo, id.RepoID)
	if err != nil {
		return Grant{}, nil, err
	}
	grant := Grant{
		Org: org, Scope: wire.ScopeRead, TokenID: newID("tok_"), TrustID: rules[0].ID,
		Repos: repos, RepoID: id.RepoID, ExpiresAt: s.now().Add(JobTokenLife),
	}
	write := create(grantKey(tokenHash), grant)
	write.Expires = slices.MaxFunc([]time.Time{grant.ExpiresAt, id.Expires}, time.Time.Compare).Add(keptLonger)
	return grant, append(spending, write), nil
}

func identify(ctx context.Context, issuer Issuer, token string, purpose Purpose) (Identity, error) {
	if !record.ValidID(purpose.Org) {
		return Identity{}, malformed("org_id must be %s", record.IDRule)
	}
	return issuer.Verify(ctx, token, purpose)
}

// rulesFor returns the rules, at least one, that name a job's repository by both id and name, and the item that holds them.
// A name alone may have passed to a stranger. An id alone follows a repository to any name, and records go by name.
func (s *Store) rulesFor(ctx context.Context, org string, id Identity) (row[[]wire.TrustRule], []wire.TrustRule, error) {
	inForce, err := load[[]wire.TrustRule](ctx, s.table, trustedKey(org, id.RepoID))
	if err != nil {
		return inForce, nil, err
	}
	rules := slices.DeleteFunc(slices.Clone(inForce.value), func(r wire.TrustRule) bool {
		return r.Issuer != id.Issuer || !strings.EqualFold(r.Repo, id.Forge+"/"+id.Repo)
	})
	if len(rules) > 0 {
		return inForce, rules, nil
	}
	cause := "has no trust rule for this repository"
	if slices.ContainsFunc(inForce.value, func(r wire.TrustRule) bool { return r.Issuer == id.Issuer }) {
		cause = "trusts this repository under another name, so it was renamed or transferred"
	} else if len(inForce.value) > 0 {
		cause = "made its rules for this repository when the control plane had another issuer"
	}
	return inForce, nil, wire.Problemf(http.StatusForbidden, wire.CodeForbidden,
		"org %s %s; an admin can allow it with `countersign org trust github --repo %s --repo-id %d`", org, cause, id.Repo, id.RepoID)
}

// spendIdentity returns the write that uses up an identity token on the token with that hash,
// or none if this very request has done so.
func (s *Store) spendIdentity(ctx context.Context, id Identity, tokenHash string) ([]table.Write, error) {
	spent, err := load[string](ctx, s.table, table.Key{PK: "IDENTITY#" + hashOf(id.Issuer+"\n"+id.TokenID), SK: "SPENT"})
	switch {
	case err != nil || spent.value == tokenHash:
		return nil, err
	case spent.found():
		return nil, errSpent
	}
	write := create(spent.key, tokenHash)
	write.Expires = id.Expires.Add(keptLonger)
	return []table.Write{write}, nil
}

var errSpent = unauthorized(wire.CodeUnauthenticated, "the identity token has been used, and works only once; ask the runner for another")
