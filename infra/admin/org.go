package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/wire"
)

type adminToken struct {
	OrgID   string `json:"org_id"`
	TokenID string `json:"token_id"`
	Token   string `json:"token"`
}

func orgCreate() *cobra.Command {
	return tokenCommand("create", "Create an org and print its first admin token", "Created the org %s.",
		func(ctx context.Context, tenants *tenant.Store, org string) (wire.Token, error) {
			token, err := tenants.CreateOrg(ctx, org)
			if errors.Is(err, tenant.ErrOrgExists) {
				err = fmt.Errorf("%w: choose another name; if its admin token is lost, `countersign-admin org token %s` makes one", err, org)
			}
			return token, err
		})
}

func orgToken() *cobra.Command {
	return tokenCommand("token", "Print a new admin token for an org that has lost its own",
		"The org %s has a new token. The others work until `countersign org token revoke` ends them.",
		func(ctx context.Context, tenants *tenant.Store, org string) (wire.Token, error) {
			// The name shows the org's admins, in their list of tokens, that the operator made it.
			token, err := tenants.CreateToken(ctx, org, wire.TokenRequest{Scope: wire.ScopeAdmin, Name: "made by the operator"})
			if errors.Is(err, tenant.ErrNoOrg) {
				err = fmt.Errorf("%w: check the name and %s; `countersign-admin org create` makes a new org", err, settings.EnvTable)
			}
			return token, err
		})
}

// tokenCommand returns a command that prints the admin token that mint makes for an org.
func tokenCommand(name, short, done string, mint func(context.Context, *tenant.Store, string) (wire.Token, error)) *cobra.Command {
	var unsigned bool
	cmd := &cobra.Command{
		Use: name + " NAME", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give one name, as in `%s acme`", cmd.CommandPath())
			}
			org := args[0]
			table, err := settings.Table(cmd.Context())
			if err != nil {
				return err
			}
			ring, err := signingRing(cmd.Context(), unsigned)
			if err != nil {
				return err
			}
			token, err := mint(cmd.Context(), tenant.New(table, ledger.New(table, ring, slog.New(slog.DiscardHandler))), org)
			if err != nil {
				return err
			}
			cmd.PrintErrf(done+" The admin token is shown only now: keep it, and set KIWI_TOKEN to it.\n", org)
			return report(cmd, token.Secret, adminToken{org, token.ID, token.Secret})
		},
	}
	cmd.Flags().BoolVar(&unsigned, "unsigned", false, "the deployment has no signing key, so leave the token's link unsigned")
	return cmd
}

// signingRing insists on a key, because a deployment that signs refuses to extend a chain whose newest link is unsigned.
func signingRing(ctx context.Context, unsigned bool) (signer.Ring, error) {
	ring, err := settings.Ring(ctx)
	switch {
	case err != nil:
		return ring, err
	case ring.Signer != nil && unsigned:
		return ring, fmt.Errorf("--unsigned contradicts %s or %s; drop the flag or unset the key", signer.EnvKMSKeyID, signer.EnvSigningKey)
	case ring.Signer != nil:
		ring.Signer = advising{ring.Signer}
	case !unsigned:
		return ring, fmt.Errorf("the token's link in the chain needs the signing key, and %s is not set; "+
			"run the command in the stack's AdminEnvironment output, or give --unsigned if the deployment has no key", signer.EnvKMSKeyID)
	}
	return ring, nil
}

// advising adds to a signer's errors what the operator's credentials need.
type advising struct{ signer.Signer }

func (a advising) Key(ctx context.Context) (keyset.Key, error) {
	key, err := a.Signer.Key(ctx)
	return key, needing("kms:GetPublicKey", err)
}

func (a advising) Sign(ctx context.Context, message []byte) (keyset.Key, []byte, error) {
	key, sig, err := a.Signer.Sign(ctx, message)
	return key, sig, needing("kms:Sign and kms:GetPublicKey", err)
}

func needing(actions string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; check that the key in %s is enabled, and that you are allowed %s on it", err, signer.EnvKMSKeyID, actions)
}
