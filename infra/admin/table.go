package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/views"
	"github.com/countersign/countersign/shared/keyset"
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
			"It verifies every chain, revokes what has been revoked or replaced since in KIWI_TABLE,\n" +
			"and turns on expiry, backups and deletion protection. It never writes to KIWI_TABLE or\n" +
			"to a protected table, and nothing changes for users until you deploy.",
		RunE: func(cmd *cobra.Command, args []string) error {
			// DynamoDB would take an ARN for the name, and the template would not.
			if len(args) != 1 || args[0] == strings.TrimSpace(os.Getenv(settings.EnvTable)) || strings.Contains(args[0], ":") {
				return errors.New("give the name of the restored table, not its ARN and not the one in use")
			}
			client, err := settings.DynamoDB(cmd.Context())
			if err != nil {
				return err
			}
			restored, parameter := dynamo.New(client, args[0]), "RestoredTableName="+args[0]
			// KIWI_TABLE may be stale or another stack's, so only this tells a live table.
			if protected, err := restored.Protected(cmd.Context()); err != nil {
				return fmt.Errorf("%w; check the name", err)
			} else if protected {
				return fmt.Errorf("that table has deletion protection, which a fresh restore lacks, so a stack may be using it; nothing was changed. "+
					"If you have adopted it already, deploy with %s", parameter)
			}
			ring, err := settings.Ring(cmd.Context())
			if err != nil {
				return err
			}
			orgs, census, err := checkChains(cmd, restored, ring, damaged)
			if err != nil {
				return err
			}
			if oldIsLost {
				cmd.PrintErrln("Each org's admin must revoke again whatever was revoked after the restore's time.")
			} else if err := compareWithInUse(cmd, queueingStore(restored, ring), orgs, census); err != nil {
				return fmt.Errorf("%w\nif %s is gone or damaged, run this again with --skip-revocations", err, settings.EnvTable)
			}
			if err := dropViews(cmd.Context(), restored); err != nil {
				return fmt.Errorf("%w; run this again", err)
			}
			if err := restored.Protect(cmd.Context()); err != nil {
				return err
			}
			cmd.PrintErrln("The table is ready. Nothing changes until you deploy the stack with this parameter:")
			return report(cmd, parameter, adoption{args[0]})
		},
	}
	cmd.Flags().BoolVar(&oldIsLost, "skip-revocations", false,
		"don't read the table in use; what was revoked after the restore's time then works again")
	cmd.Flags().StringArrayVar(&damaged, "allow-damaged", nil,
		"an `ORG` whose chain no backup holds whole, so that the others can be restored; may be repeated")
	return cmd
}

// queueingStore leaves its links for the deployed sweep to seal. Signing them here would
// fork each chain under the real key, even if the operator never switches to this table.
func queueingStore(restored table.Table, ring signer.Ring) *tenant.Store {
	if ring.Signer != nil {
		ring.Signer = withheld{ring.Signer}
	}
	return tenant.New(restored, ledger.New(restored, ring, slog.New(slog.DiscardHandler)))
}

type withheld struct{ signer.Signer }

func (withheld) Sign(context.Context, []byte) (keyset.Key, []byte, error) {
	return keyset.Key{}, nil, errors.New("a restored table is not signed until it is in use")
}

// checkChains returns the table's orgs and its census, if each chain is whole or known to be damaged.
func checkChains(
	cmd *cobra.Command, restored *dynamo.Table, ring signer.Ring, damaged []string,
) (orgs []string, census ledger.Census, err error) {
	census = ledger.Census{}
	err = restored.Scan(cmd.Context(), func(item table.Item) {
		census.Add(item)
		if org, ok := tenant.OrgOf(item.Key); ok && item.Key == tenant.KeyOfOrg(org) {
			orgs = append(orgs, org)
		}
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%w; check that the restore has finished", err)
	}
	if len(orgs) == 0 {
		return nil, nil, errors.New("that table holds no org; check its name, and the time that it was restored to")
	}
	const remedy = "the table holds only part of a commit, or is damaged; restore another to an earlier time:\n%w"
	if err := census.Check(damaged...); err != nil {
		return nil, nil, fmt.Errorf(remedy, err)
	}
	slices.Sort(orgs)
	chains := ledger.New(restored, ring, slog.Default())
	for _, org := range orgs {
		if slices.Contains(damaged, org) {
			cmd.PrintErrf("%s: the chain was not checked\n", org)
		} else if err := chains.Audit(cmd.Context(), org); errors.Is(err, ledger.ErrDamaged) {
			return nil, nil, fmt.Errorf(remedy, err)
		} else if err != nil {
			return nil, nil, fmt.Errorf("org %s: %w", org, err)
		} else {
			cmd.PrintErrf("%s: the chain ends at seq %d\n", org, census.Records(org))
		}
	}
	return orgs, census, nil
}

// dropViews leaves the dashboard's views for the sweep to make again: a backup can hold part of a commit of theirs,
// or totals of records that it lacks.
func dropViews(ctx context.Context, restored *dynamo.Table) error {
	var deletes []table.Write
	err := restored.Scan(ctx, func(item table.Item) {
		if views.Owns(item.Key) {
			deletes = append(deletes, table.Write{Op: table.Delete, Item: table.Item{Key: item.Key}})
		}
	})
	for chunk := range slices.Chunk(deletes, table.MaxWrites) {
		if err == nil {
			err = table.CommitWhenFree(ctx, restored, chunk...)
		}
	}
	return err
}

// compareWithInUse says which records the restore cuts, and revokes what has ended since.
func compareWithInUse(cmd *cobra.Command, restored *tenant.Store, orgs []string, census ledger.Census) error {
	inUse, err := settings.Table(cmd.Context())
	if err != nil {
		return err
	}
	var errs []error
	chains := ledger.New(inUse, signer.Ring{}, slog.Default())
	for _, org := range orgs {
		// Its head may be the very damage, which is no reason to stop.
		if length, err := chains.Length(cmd.Context(), org); err == nil && length > census.Records(org) {
			cmd.PrintErrf("%s: the table in use goes on to seq %d; the deployment cuts those records\n", org, length)
		}
		revoked, err := restored.RevokeAsIn(cmd.Context(), inUse, org)
		for _, what := range revoked {
			cmd.PrintErrf("%s: revoked the %s, which has ended since\n", org, what)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
