package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/wire"
)

const never = "never"

func tokenCreateCommand(a *app) *cobra.Command {
	var (
		req     wire.TokenRequest
		expires string
	)
	cmd := &cobra.Command{
		Use: "create --scope read|admin [--repo REPO]... [--expires DURATION]", Short: "Print a new token, once", Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if req.Scope != wire.ScopeRead && req.Scope != wire.ScopeAdmin {
				return console.Usagef(cmd, "--scope must be read or admin")
			}
			if err := parseTokenLimits(cmd, &req, expires); err != nil {
				return err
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
			if !token.ExpiresAt.IsZero() {
				a.Notef("it expires at %s", when(token.ExpiresAt))
			}
			if len(token.Repos) > 0 {
				a.Notef("it reads only the records of %s", wire.ListRepos(token.Repos))
			}
			return a.Report(token, escape.Line(token.Secret))
		},
	}
	cmd.Flags().StringVar((*string)(&req.Scope), "scope", "", "what it may do, `read|admin`")
	cmd.Flags().StringVar(&req.Name, "name", "", "a `NAME` to know it by in the list")
	cmd.Flags().StringArrayVar(&req.Repos, "repo", nil, "let a read token read only this `REPO`'s records; repeat for several (default: all)")
	cmd.Flags().StringVar(&expires, "expires", "", "its life, a `DURATION` such as 12h or 30d, or never (default: 90d for read, else never)")
	return cmd
}

func parseTokenLimits(cmd *cobra.Command, req *wire.TokenRequest, expires string) (err error) {
	switch {
	case expires == never:
		req.NeverExpires = true
	case cmd.Flag("expires").Changed:
		req.ExpiresIn = seconds(expires)
		if req.ExpiresIn < 1 {
			return console.Usagef(cmd, "--expires must be a duration such as 90m, 12h or 30d, or never")
		}
	}
	req.Repos, err = parseRepos(cmd, req.Repos)
	return err
}

func tokenListCommand(a *app) *cobra.Command {
	return listCommand(a, client.Tokens, "List the org's tokens", "ID SCOPE CREATED EXPIRES REPOS STATUS NAME", func(t wire.Token) []string {
		expires := never
		if !t.ExpiresAt.IsZero() {
			expires = when(t.ExpiresAt)
		}
		status := standing(t.RevokedAt, t.ExpiresAt)
		return []string{t.ID, string(t.Scope), when(t.CreatedAt), expires, reposCell(t.Repos), status, cmp.Or(t.Name, "-")}
	})
}
