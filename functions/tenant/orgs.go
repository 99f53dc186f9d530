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

// orgsPK lists the orgs, so that the sweep needs no scan. An org from before this list joins it when its migration begins.
const orgsPK = "ORGS"

func listOrg(org string) table.Write {
	return put(table.Key{PK: orgsPK, SK: org}, struct{}{}, table.Condition{})
}

// Orgs returns the names of the orgs.
func (s *Store) Orgs(ctx context.Context) (names []string, err error) {
	for items, err := range table.Pages(ctx, s.table, table.Query{PK: orgsPK, Limit: 1000}) {
		if err != nil {
			return names, err
		}
		for _, item := range items {
			names = append(names, item.SK)
		}
	}
	return names, nil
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
		own := []table.Write{org.save(), create(orgKey(name, kindListing, ""), listing{Done: true}), listOrg(name)}
		return action{tokenLink(record.TokenCreated, token), append(own, writes...)}, nil
	})
	if err != nil {
		return wire.Token{}, err
	}
	return token, nil
}
