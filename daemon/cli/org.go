package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

func orgCommand(a *app) *cobra.Command {
	return console.Group("org", "Administer an org, with an admin token in KIWI_TOKEN",
		inviteCommand(a), webhookSecretCommand(a),
		console.Group("token", "Make, list and revoke read and admin tokens",
			tokenCreateCommand(a), tokenListCommand(a), revokeCommand(a, client.Tokens, "token")),
		console.Group("hosts", "List and revoke enrolled hosts",
			hostsListCommand(a), revokeCommand(a, client.Daemons, "host")))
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

func revokeCommand(a *app, in client.Collection, noun string) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID", Short: "Revoke the " + noun + " with this id", Args: console.Takes("ID"),
		RunE: func(cmd *cobra.Command, args []string) error {
			id := args[0]
			// A secret in a URL would end up in access logs.
			if !record.ValidID(id) || host.IsSecret(id) {
				return console.Usagef(cmd, "give the %s's id, as `%s list` shows it", noun, cmd.Parent().CommandPath())
			}
			admin, err := a.host.Admin()
			if err != nil {
				return err
			}
			if err := admin.Revoke(cmd.Context(), in, noun, id); err != nil {
				return err
			}
			return a.Report(map[string]any{"id": id, "revoked": true}, "Revoked "+noun+" "+id)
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
