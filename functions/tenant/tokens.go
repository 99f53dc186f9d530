package tenant

import (
	"context"
	"net/http"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// How long a token lasts.
const (
	DefaultReadTokenLife = 90 * 24 * time.Hour
	MaxTokenLife         = 3660 * 24 * time.Hour
)

type storedToken struct {
	wire.Token
	Hash string `json:"token_hash"`
}

func (t storedToken) grant(org string) Grant {
	return Grant{Org: org, Scope: t.Scope, TokenID: t.ID, TokenName: t.Name, RevokedAt: t.RevokedAt, Repos: t.Repos, ExpiresAt: t.ExpiresAt}
}

func (t *storedToken) revokedAt() *time.Time { return &t.RevokedAt }

// saveToken writes a token and its grant, which must never disagree.
func saveToken(org string, token row[storedToken]) []table.Write {
	return []table.Write{token.save(), put(grantKey(token.value.Hash), token.value.grant(org), table.Condition{})}
}

// CreateToken makes a read or admin token. Only the value returned holds its secret.
func (s *Store) CreateToken(ctx context.Context, org string, req wire.TokenRequest) (wire.Token, error) {
	if req.Scope != wire.ScopeRead && req.Scope != wire.ScopeAdmin {
		return wire.Token{}, malformed(`scope must be "read" or "admin"; a host gets its attest token by enrolling`)
	}
	if err := checkName(req.Name); err != nil {
		return wire.Token{}, err
	}
	req, err := settleLimits(req)
	if err != nil {
		return wire.Token{}, err
	}
	token, writes := s.mint(org, req)
	if err := s.insert(ctx, org, tokenLink(record.TokenCreated, token), writes...); err != nil {
		return wire.Token{}, err
	}
	return token, nil
}

// settleLimits checks a token's repositories and life, and fills in the default.
func settleLimits(req wire.TokenRequest) (_ wire.TokenRequest, err error) {
	req.Repos, err = parseRepos(req.Repos)
	switch {
	case err != nil:
		return req, err
	case req.Scope == wire.ScopeAdmin && len(req.Repos) > 0:
		return req, malformed("only a read token can be limited to repositories, since an admin token can make any other")
	case req.ExpiresIn < 0 || req.ExpiresIn > int64(MaxTokenLife/time.Second):
		return req, malformed("expires_in must be from 1 to %d seconds (3660 days)", MaxTokenLife/time.Second)
	case req.NeverExpires && req.ExpiresIn != 0:
		return req, malformed("give expires_in or never_expires, not both")
	case req.Scope == wire.ScopeRead && req.ExpiresIn == 0 && !req.NeverExpires:
		req.ExpiresIn = int64(DefaultReadTokenLife / time.Second)
	}
	return req, nil
}

// parseRepos refuses an empty list, so that a script's mistake doesn't lift the limit.
func parseRepos(pasted []string) ([]string, error) {
	if pasted != nil && len(pasted) == 0 {
		return nil, malformed("repos is empty; name a repository, or leave repos out for all of them")
	}
	repos, err := wire.ParseRepos(pasted)
	if err != nil {
		return nil, malformed("repos: %v", err)
	}
	return repos, nil
}

// lastingAdmin reports whether a token is of the kind that an org must always keep one of.
func lastingAdmin(t wire.Token) bool { return t.Scope == wire.ScopeAdmin && t.ExpiresAt.IsZero() }

func (s *Store) mint(org string, req wire.TokenRequest) (wire.Token, []table.Write) {
	secret := newSecret(wire.TokenPrefix)
	token := wire.Token{ID: newID("tok_"), Scope: req.Scope, Name: req.Name, CreatedAt: s.now(), Repos: req.Repos}
	if req.ExpiresIn > 0 {
		token.ExpiresAt = token.CreatedAt.Add(time.Duration(req.ExpiresIn) * time.Second)
	}
	stored := storedToken{token, hashOf(secret)}
	writes := []table.Write{
		create(orgKey(org, kindToken, token.ID), stored),
		create(grantKey(stored.Hash), stored.grant(org)),
	}
	if lastingAdmin(token) {
		writes = append(writes, create(orgKey(org, kindAdmin, token.ID), struct{}{}))
	}
	token.Secret = secret
	return token, writes
}

// Tokens returns up to limit of an org's tokens, oldest first, after the one with that id.
func (s *Store) Tokens(ctx context.Context, org, after string, limit int) (wire.List[wire.Token], error) {
	return list[wire.Token](ctx, s.table, org, kindToken, after, limit)
}

// RevokeToken ends a token, unless it is the org's last admin token that doesn't expire.
// Revoking it again changes nothing.
func (s *Store) RevokeToken(ctx context.Context, org, id string) (wire.Token, error) {
	token, err := revoke(ctx, s, org, orgKey(org, kindToken, id), "token", (*storedToken).revokedAt,
		func(token row[storedToken]) (_ action, err error) {
			var writes []table.Write
			if lastingAdmin(token.value.Token) {
				writes, err = s.dropAdmin(ctx, org, id)
				if err != nil {
					return action{}, err
				}
			}
			return action{tokenLink(record.TokenRevoked, token.value.Token), append(writes, saveToken(org, token)...)}, nil
		})
	return token.Token, err
}

// dropAdmin makes the commit depend on another admin token still working, so
// that two admins who revoke each other at once can't both succeed.
func (s *Store) dropAdmin(ctx context.Context, org, id string) ([]table.Write, error) {
	own := orgKey(org, kindAdmin, id)
	admins, err := s.table.Range(ctx, table.Query{PK: own.PK, Prefix: kindAdmin, Limit: 2})
	if err != nil {
		return nil, err
	}
	for _, other := range admins {
		if other.Key != own {
			return []table.Write{
				{Op: table.Delete, Item: table.Item{Key: own}},
				{Op: table.Check, Item: table.Item{Key: other.Key}, If: table.Condition{Tag: other.Tag}},
			}, nil
		}
	}
	return nil, wire.Problemf(http.StatusConflict, wire.CodeConflict,
		"that is the org's last admin token, and revoking it would lock everyone out; "+
			"first make another that doesn't expire, with `countersign org token create --scope admin`")
}
