package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/wire"
)

func tokenCreateCommand(a *app) *cobra.Command {
	var req wire.TokenRequest
	cmd := &cobra.Command{
		Use: "create --scope read|admin", Short: "Print a new token, once", Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if req.Scope != wire.ScopeRead && req.Scope != wire.ScopeAdmin {
				return console.Usagef(cmd, "--scope must be read or admin")
			}
			admin, err := a.host.Admin()
			if err != nil {
				return err
			}
			token, err := admin.CreateToken(cmd.Context(), req)
			if err != nil {
				return err
			}
			a.Notef("made %s with scope %s; it can't be shown again", token.ID, token.Scope)
			return a.Report(token, escape.Line(token.Secret))
		},
	}
	cmd.Flags().StringVar((*string)(&req.Scope), "scope", "", "what it may do, `read|admin`")
	cmd.Flags().StringVar(&req.Name, "name", "", "a `NAME` to know it by in the list")
	return cmd
}

func tokenListCommand(a *app) *cobra.Command {
	return listCommand(a, client.Tokens, "List the org's tokens", "ID SCOPE CREATED STATUS NAME", func(t wire.Token) []string {
		return []string{t.ID, string(t.Scope), when(t.CreatedAt), standing(t.RevokedAt, time.Time{}), cmp.Or(t.Name, "-")}
	})
}
