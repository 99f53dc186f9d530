package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/wire"
)

func hostsListCommand(a *app) *cobra.Command {
	var all, keys bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the org's hosts, without ephemeral ones that have expired", Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keys {
				return a.printHostKeys(cmd)
			}
			from := client.CurrentHosts
			if all {
				from = client.Daemons
			}
			hosts, err := fetchAll[wire.Daemon](a, cmd, from)
			if err != nil {
				return err
			}
			t := newTable("ID MODE FLEET ENROLLED STATUS NAME OWNER REPOS INVITE DOUBTS")
			for _, d := range hosts {
				t.add(d.ID, d.Mode, d.FleetID, when(d.EnrolledAt), standing(d.RevokedAt, d.ExpiresAt), cmp.Or(d.Name, "-"),
					cmp.Or(d.Owner, "-"), reposCell(d.Repos), cmp.Or(d.InviteID, "-"), doubtCell(d.Revocation))
			}
			return a.Report(hosts, t.String())
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list expired ephemeral hosts too")
	cmd.Flags().BoolVar(&keys, "keys", false, "print all hosts' keys as a key set, for verify --hosts")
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
