package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
)

func orgCommand(a *app) *cobra.Command {
	return console.Group("org", "Administer an org, with an admin token in KIWI_TOKEN",
		inviteCommand(a), trustCommand(a), webhookSecretCommand(a), orgLogCommand(a),
		console.Group("token", "Make, list and revoke read and admin tokens",
			tokenCreateCommand(a), tokenListCommand(a), revokeCommand(a, client.Tokens, "token")),
		console.Group("hosts", "List and revoke enrolled hosts",
			hostsListCommand(a), hostRevokeCommand(a)))
}

func fetchAll[T any](a *app, cmd *cobra.Command, of client.Collection) ([]T, error) {
	admin, err := a.host.Admin()
	if err != nil {
		return nil, err
	}
	return client.List[T](cmd.Context(), admin.API, of)
}

// listCommand prints a collection as a table.
func listCommand[T any](a *app, of client.Collection, short, header string, row func(T) []string) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: short, Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			items, err := fetchAll[T](a, cmd, of)
			if err != nil {
				return err
			}
			t := newTable(header)
			for _, item := range items {
				t.add(row(item)...)
			}
			return a.Report(items, t.String())
		},
	}
}

func standing(revoked, expires time.Time) string {
	switch {
	case !revoked.IsZero():
		return "revoked"
	case !expires.IsZero() && time.Now().After(expires):
		return "expired"
	}
	return "active"
}
