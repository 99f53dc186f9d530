package tenant

import (
	"context"
	"net/http"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

type storedToken struct {
	wire.Token
	Hash string `json:"token_hash"`
}

func (t storedToken) grant(org string) Grant {
	return Grant{Org: org, Scope: t.Scope, TokenID: t.ID, TokenName: t.Name, RevokedAt: t.RevokedAt}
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
	token, writes := s.mint(org, req)
	if err := s.insert(ctx, org, tokenLink(record.TokenCreated, token), writes...); err != nil {
		return wire.Token{}, err
	}
	return token, nil
}

func (s *Store) mint(org string, req wire.TokenRequest) (wire.Token, []table.Write) {
	secret := newSecret(wire.TokenPrefix)
	token := wire.Token{ID: newID("tok_"), Scope: req.Scope, Name: req.Name, CreatedAt: s.now()}
	stored := storedToken{token, hashOf(secret)}
	writes := []table.Write{
		create(orgKey(org, kindToken, token.ID), stored),
		create(grantKey(stored.Hash), stored.grant(org)),
	}
	if token.Scope == wire.ScopeAdmin {
		writes = append(writes, create(orgKey(org, kindAdmin, token.ID), struct{}{}))
	}
	token.Secret = secret
	return token, writes
}

// Tokens returns up to limit of an org's tokens, oldest first, after the one with that id.
func (s *Store) Tokens(ctx context.Context, org, after string, limit int) (wire.List[wire.Token], error) {
	return list[wire.Token](ctx, s.table, org, kindToken, after, limit)
}

// RevokeToken ends a token, unless it is the org's last admin token. Revoking
// it again changes nothing.
func (s *Store) RevokeToken(ctx context.Context, org, id string) (wire.Token, error) {
	token, err := revoke(ctx, s, org, orgKey(org, kindToken, id), "token", (*storedToken).revokedAt,
		func(token row[storedToken]) (_ action, err error) {
			var writes []table.Write
			if token.value.Scope == wire.ScopeAdmin {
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
			"first make another with `countersign org token create --scope admin`")
}
