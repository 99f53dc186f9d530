package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/wire"
)

func hostsListCommand(a *app) *cobra.Command {
	cmd := listCommand(a, client.Daemons, "List the org's hosts", "ID MODE FLEET ENROLLED STATUS NAME", func(d wire.Daemon) []string {
		return []string{d.ID, d.Mode, d.FleetID, when(d.EnrolledAt), standing(d.RevokedAt, d.ExpiresAt), cmp.Or(d.Name, "-")}
	})
	keys := cmd.Flags().Bool("keys", false, "print the hosts' keys as a key set, for verify --hosts")
	printTable := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *keys {
			return a.printHostKeys(cmd)
		}
		return printTable(cmd, args)
	}
	return cmd
}

// printHostKeys includes revoked and expired hosts, whose earlier records are
// in the chain for good. Each kid is the host's id, so that one can be taken out;
// the keys that it has replaced add /1, /2 and so on.
func (a *app) printHostKeys(cmd *cobra.Command) error {
	daemons, err := fetchAll[wire.Daemon](a, cmd, client.Daemons)
	if err != nil {
		return err
	}
	set, revoked := keyset.Set{}, 0
	for _, d := range daemons {
		for i, held := range append(d.EarlierKeys, wire.EarlierKey{PublicKey: d.PublicKey}) {
			key, err := keyset.FromBase64(held.PublicKey)
			if err != nil {
				return fmt.Errorf("host %s: %w", d.ID, err)
			}
			key.ID = d.ID
			if i < len(d.EarlierKeys) {
				key.ID = fmt.Sprintf("%s/%d", d.ID, i+1)
			}
			set = append(set, key)
		}
		if !d.RevokedAt.IsZero() {
			revoked++
		}
	}
	if revoked > 0 {
		a.Notef("the set includes %s, so that earlier records still verify", escape.Count(revoked, "revoked host"))
	}
	a.JSON = true
	return a.Report(set, "")
}
