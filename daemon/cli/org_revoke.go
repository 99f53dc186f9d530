package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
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
	cmd.Long = `Revoke an invite, and retire the hosts that it let in: they can attest no more, and their
records stand. If it leaked, --from-seq puts their records in doubt; 1 means all of them.
Revoking it again with either flag replaces the earlier extent.`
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
	return cmd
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
