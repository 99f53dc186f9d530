package admin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/settings"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/functions/tenant"
)

// An adoption holds a parameter of template.yaml, under its name there.
type adoption struct{ RestoredTableName string }

func tableAdopt() *cobra.Command {
	var oldIsLost bool
	var damaged []string
	cmd := &cobra.Command{
		Use:   "adopt NAME",
		Short: "Make a restored table fit for use and print the template parameter that switches to it",
		Long: "Make a restored table fit for use and print the template parameter that switches to it.\n\n" +
			"It checks that no chain was caught halfway through a commit, revokes what has been revoked\n" +
			"or replaced since in KIWI_TABLE, and turns on expiry, backups and deletion protection.\n" +
			"It never writes to KIWI_TABLE, and nothing changes for users until you deploy.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == strings.TrimSpace(os.Getenv(settings.EnvTable)) {
				return errors.New("give the name of the restored table, which is not the one in use")
			}
			client, err := settings.DynamoDB(cmd.Context())
			if err != nil {
				return err
			}
			restored := dynamo.New(client, args[0])
			orgs, err := checkChains(cmd, restored, damaged)
			if err != nil {
				return err
			}
			if oldIsLost {
				cmd.PrintErrln("Each org's admin must revoke again whatever was revoked after the restore's time.")
			} else if err := revokeAgain(cmd, tenant.New(restored), orgs); err != nil {
				return fmt.Errorf("%w\nif %s is gone or damaged, run this again with --skip-revocations", err, settings.EnvTable)
			}
			if err := restored.Protect(cmd.Context()); err != nil {
				return err
			}
			cmd.PrintErrln("The table is ready. Nothing changes until you deploy the stack with this parameter:")
			return report(cmd, "RestoredTableName="+args[0], adoption{args[0]})
		},
	}
	cmd.Flags().BoolVar(&oldIsLost, "skip-revocations", false, "don't read the table in use; what was revoked after the restore's time then works again")
	cmd.Flags().StringArrayVar(&damaged, "allow-damaged", nil, "an `ORG` whose chain no backup holds whole, so that the others can be restored; may be repeated")
	return cmd
}

// checkChains returns the table's orgs, if each one's chain is whole or known to be damaged.
func checkChains(cmd *cobra.Command, restored *dynamo.Table, damaged []string) (orgs []string, err error) {
	census := ledger.Census{}
	err = restored.Scan(cmd.Context(), func(item table.Item) {
		census.Add(item)
		if org, ok := tenant.OrgAt(item.Key); ok {
			orgs = append(orgs, org)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("%w; check the name, and that the restore has finished", err)
	}
	if len(orgs) == 0 {
		return nil, errors.New("that table holds no org; check its name, and the time that it was restored to")
	}
	if err := census.Check(damaged...); err != nil {
		return nil, fmt.Errorf("the table holds only part of a commit, or is damaged; restore another to an earlier time:\n%w", err)
	}
	slices.Sort(orgs)
	for _, org := range orgs {
		cmd.PrintErrf("%s: the chain ends at seq %d\n", org, census.Records(org))
	}
	return orgs, nil
}

func revokeAgain(cmd *cobra.Command, restored *tenant.Store, orgs []string) error {
	inUse, err := settings.Table(cmd.Context())
	if err != nil {
		return err
	}
	var errs []error
	for _, org := range orgs {
		revoked, err := restored.RevokeAsIn(cmd.Context(), inUse, org)
		for _, what := range revoked {
			cmd.PrintErrf("%s: revoked the %s, which has ended since\n", org, what)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
