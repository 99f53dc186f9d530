package tenant

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

var (
	// ErrOrgExists reports a name that is taken.
	ErrOrgExists = errors.New("an org of that name already exists")
	// ErrNoOrg reports an org that was never created.
	ErrNoOrg = errors.New("there is no org of that name")
)

type storedOrg struct {
	CreatedAt  time.Time `json:"created_at"`
	FirstToken string    `json:"first_token"`
}

// CreateOrg makes an org and returns its first admin token.
func (s *Store) CreateOrg(ctx context.Context, name string) (wire.Token, error) {
	if !record.ValidID(name) {
		return wire.Token{}, fmt.Errorf(`an org's name must be %s, and not "unknown"`, record.IDRule)
	}
	token, writes := s.mint(name, wire.TokenRequest{Scope: wire.ScopeAdmin, Name: "first admin token"})
	err := s.change(ctx, name, func() (action, error) {
		org, err := load[storedOrg](ctx, s.table, orgKey(name, kindOrg, ""))
		if err != nil || org.value.FirstToken == token.ID {
			return action{}, err
		}
		if org.found() {
			return action{}, ErrOrgExists
		}
		org.value = storedOrg{token.CreatedAt, token.ID}
		own := []table.Write{org.save(), create(orgKey(name, kindListing, ""), listing{Done: true})}
		return action{tokenLink(record.TokenCreated, token), append(own, writes...)}, nil
	})
	if err != nil {
		return wire.Token{}, err
	}
	return token, nil
}
