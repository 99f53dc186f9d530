package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

var tokenInEnvFile = regexp.MustCompile(wire.TokenPrefix + `\w+`)

// orgs returns the named orgs, and those that an earlier start left an env file for.
func (d dataDir) orgs(named []string) ([]string, error) {
	entries, err := os.ReadDir(string(d))
	all := slices.Clone(named)
	for _, entry := range entries {
		if org, ok := strings.CutSuffix(entry.Name(), ".env"); ok && entry.Type().IsRegular() && !slices.Contains(named, org) {
			all = append(all, org)
		}
	}
	return all, err
}

// writeEnvFiles leaves each of orgs with an env file that works, and puts the
// new URL into those of earlier starts.
func (d dataDir) writeEnvFiles(ctx context.Context, s *Server, orgs []string) error {
	all, err := d.orgs(orgs)
	if err != nil {
		return err
	}
	quoted, err := filepath.Abs(string(d))
	if err == nil {
		quoted, err = syntax.Quote(quoted, syntax.LangBash)
	}
	if err != nil {
		return err
	}
	for _, org := range all {
		token, err := d.savedToken(ctx, s.Tenants, org)
		if err == nil && token == "" && slices.Contains(orgs, org) {
			token, err = newAdminToken(ctx, s.Tenants, org)
		}
		if err == nil && token != "" {
			text := fmt.Sprintf("export KIWI_API_URL=%s\nexport KIWI_TOKEN=%s\nexport %s=%s", s.URL, token, wire.LocalDataEnv, quoted)
			err = d.write(org+".env", text)
		}
		if err != nil {
			return fmt.Errorf("setting up the org %s: %w", org, err)
		}
	}
	return nil
}

// savedToken returns the token in an org's env file, or "" unless it is that org's admin's.
func (d dataDir) savedToken(ctx context.Context, tenants *tenant.Store, org string) (string, error) {
	text, err := d.read(org + ".env")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	token := tokenInEnvFile.FindString(text)
	grant, err := tenants.Authenticate(ctx, token)
	if refused := new(wire.Problem); err != nil && !errors.As(err, &refused) {
		return "", err
	}
	if grant.Org != org || grant.Scope != wire.ScopeAdmin {
		return "", nil
	}
	return token, nil
}

// newAdminToken also serves an org that exists, so neither a crash before its
// env file was written nor the loss of that file locks its owner out.
func newAdminToken(ctx context.Context, tenants *tenant.Store, org string) (string, error) {
	token, err := tenants.CreateOrg(ctx, org)
	if errors.Is(err, tenant.ErrOrgExists) {
		token, err = tenants.CreateToken(ctx, org, wire.TokenRequest{Scope: wire.ScopeAdmin, Name: "countersign-local"})
	}
	return token.Secret, err
}
