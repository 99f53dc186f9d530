package admin

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/settings"
	"github.com/countersign/countersign/functions/tenant"
)

type createdOrg struct {
	OrgID   string `json:"org_id"`
	TokenID string `json:"token_id"`
	Token   string `json:"token"`
}

func orgCreate() *cobra.Command {
	return &cobra.Command{
		Use:   "create NAME",
		Short: "Create an org and print its first admin token",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one name, as in `countersign-admin org create acme`")
			}
			table, err := settings.Table(cmd.Context())
			if err != nil {
				return err
			}
			token, err := tenant.New(table).CreateOrg(cmd.Context(), args[0])
			if errors.Is(err, tenant.ErrOrgExists) {
				return fmt.Errorf("%w: choose another name, or have its admin run `countersign org token create`", err)
			} else if err != nil {
				return err
			}
			cmd.PrintErrf("Created the org %s. Its admin token is shown only now: keep it, and set KIWI_TOKEN to it.\n", args[0])
			return report(cmd, token.Secret, createdOrg{args[0], token.ID, token.Secret})
		},
	}
}
