package cli

import (
	"bytes"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/shared/record"
)

func bundleCommand(a *app) *cobra.Command {
	var flags verifier.Flags
	cmd := &cobra.Command{
		Use:   "bundle JOB",
		Short: "Print one file that proves a job and its merges offline",
		Long: `Print one file that proves a job offline: its record, merges, host's enrolment and
revocations, and their place in the chain. Of other jobs it holds only hashes.
Tokens and exit codes are those of show.`,
		Example: "  countersign bundle job-1 > job-1.json\n  countersign verify job-1.json --keys keys.json --org acme",
		Args:    console.Takes("JOB"),
		RunE: func(cmd *cobra.Command, args []string) error {
			jobID := args[0]
			if !record.ValidID(jobID) {
				return console.Usagef(cmd, "a job id is %s", record.IDRule)
			}
			reader, trust, err := a.openReader(cmd, &flags)
			if err != nil {
				return err
			}
			bundle, proven, err := reader.Bundle(cmd.Context(), jobID)
			if err != nil {
				return trust.Attach(err)
			}
			var doubt error
			if proven.Doubt != nil {
				doubt = evidence.Doubted(jobID, proven.Doubt)
				a.Notef("%v\nThe bundle holds that revocation, so it fails `countersign verify`", doubt)
			}
			a.Notef("job %s and %s, checked with keys %s", jobID, escape.Count(len(proven.Merges), "merge"), reader.KeySource)
			return orDoubt(a.WriteRecord(bytes.TrimSpace(bundle)), doubt)
		},
	}
	flags.Register(cmd)
	return cmd
}
