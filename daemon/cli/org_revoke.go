package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func revokeCommand(a *app, in client.Collection, noun string) *cobra.Command {
	return revoking(a, noun, func(cmd *cobra.Command, admin *host.Admin, id string) error {
		if err := admin.Revoke(cmd.Context(), in, noun, id); err != nil {
			return err
		}
		return a.Report(map[string]any{"id": id, "revoked": true}, "Revoked "+noun+" "+id)
	})
}

func revoking(a *app, noun string, revoke func(cmd *cobra.Command, admin *host.Admin, id string) error) *cobra.Command {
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
			return revoke(cmd, admin, id)
		},
	}
}

func hostRevokeCommand(a *app) *cobra.Command {
	cmd := doubtCommand(a, client.Daemons, "host", "its records")
	cmd.Long = `Revoke a host, and put all its records in doubt: check refuses them, and their bundles
fail verify. Use --from-seq if you know when it was stolen, and --retired if it wasn't.
Revoking it again replaces the earlier extent.`
	return cmd
}

func inviteRevokeCommand(a *app) *cobra.Command {
	cmd := doubtCommand(a, client.Invites, "invite", "its hosts' records")
	cmd.Long = `Revoke an invite, end the hosts that it let in, and put all their records in doubt. Use
--from-seq if you know when it leaked, and --retired if it didn't. Revoking it again
replaces the earlier extent.`
	return cmd
}

// trustRevokeCommand has no default extent: each CI job is a host, and doubt cast on thousands is lifted only one by one.
func trustRevokeCommand(a *app) *cobra.Command {
	var extent wire.Revocation
	cmd := revoking(a, "rule", func(cmd *cobra.Command, admin *host.Admin, id string) error {
		if err := admin.Revoke(cmd.Context(), client.TrustRules, "rule", id); err != nil {
			return err
		}
		result := map[string]any{"id": id, "revoked": true}
		if extent.Retired {
			return a.Report(result, "Revoked rule "+id+"\nIt puts none of its hosts' records in doubt.")
		}
		hosts, err := client.List[wire.Daemon](cmd.Context(), admin.API, client.Daemons)
		if err != nil {
			return fmt.Errorf("rule %s is revoked, but its hosts can't be listed, so run this again: %w", id, err)
		}
		hosts = slices.DeleteFunc(hosts, func(d wire.Daemon) bool { return d.TrustID != id })
		switch {
		case len(hosts) == 0:
			return a.Report(result, "Revoked rule "+id)
		case extent.FromSeq == 0:
			return fmt.Errorf("rule %s is revoked, but the records of its %s still count; "+
				"run this again with --from-seq SEQ if it was misused (1 means all), or else with --retired", id, escape.Count(len(hosts), "host"))
		}
		for _, d := range hosts {
			if was := d.Revocation; was != nil && !was.Retired && was.FromSeq <= extent.FromSeq {
				continue
			}
			if _, err := admin.RevokeTo(cmd.Context(), client.Daemons, "host", d.ID, extent); err != nil {
				return fmt.Errorf("rule %s is revoked, but not all of its hosts are, so run this again: %w", id, err)
			}
		}
		result["revocation"] = extent
		return a.Report(result, fmt.Sprintf("Revoked rule %s\nFrom seq %d on, its hosts' records are in doubt.", id, extent.FromSeq))
	})
	cmd.Long = `Revoke a rule, and end the tokens and hosts that it let in. If it has hosts, say what becomes
of their records: --from-seq revokes each host from there on, and --retired leaves them as they are.`
	registerExtent(cmd, &extent, "its hosts' records")
	return cmd
}

// doubtCommand revokes what can put records in doubt.
func doubtCommand(a *app, in client.Collection, noun, records string) *cobra.Command {
	var extent wire.Revocation
	cmd := revoking(a, noun, func(cmd *cobra.Command, admin *host.Admin, id string) error {
		done, err := admin.RevokeTo(cmd.Context(), in, noun, id, extent)
		if err != nil {
			return err
		}
		if done == nil {
			return fmt.Errorf("%s %s is revoked, but this control plane is too old to say what becomes of %s, so they stand; "+
				"have its operator upgrade it, then run this again", noun, id, records)
		}
		said := "All " + records + " are in doubt"
		switch {
		case done.Retired && in == client.Invites:
			said = "Any hosts that it let in are retired, and it puts none of their records in doubt"
		case done.Retired:
			said = "It is retired, and none of its records is in doubt"
		case done.FromSeq > 0:
			said = fmt.Sprintf("From seq %d on, %s are in doubt", done.FromSeq, records)
		}
		if !done.Retired && extent == (wire.Revocation{}) {
			a.Notef("to keep some or all of them, run this again with --from-seq SEQ or --retired")
		}
		if done.Unsealed {
			a.Notef("the revocation holds now, but is not sealed yet; until it is, check exits 2 for %s", records)
		}
		return a.Report(map[string]any{"id": id, "revoked": true, "revocation": done}, "Revoked "+noun+" "+id+"\n"+said+".")
	})
	registerExtent(cmd, &extent, records)
	return cmd
}

func registerExtent(cmd *cobra.Command, extent *wire.Revocation, records string) {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch from := cmd.Flag("from-seq").Changed; {
		case from && extent.Retired:
			return console.Usagef(cmd, "give --from-seq or --retired, not both")
		case from && extent.FromSeq < 1:
			return console.Usagef(cmd, "--from-seq must be 1 or more; `countersign show JOB` gives a job's seq")
		}
		return nil
	}
	cmd.Flags().Int64Var(&extent.FromSeq, "from-seq", 0, "put "+records+" in doubt from this `SEQ` on")
	cmd.Flags().BoolVar(&extent.Retired, "retired", false, "put none of "+records+" in doubt")
}

// doubtCell says, for a list, which records a revocation puts in doubt.
func doubtCell(r *wire.Revocation) string {
	switch {
	case r == nil:
		return "-"
	case r.Retired:
		return "none"
	case r.FromSeq > 0:
		return fmt.Sprintf("from seq %d", r.FromSeq)
	}
	return "all"
}
