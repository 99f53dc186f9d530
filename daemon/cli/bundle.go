package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

func bundleCommand(a *app) *cobra.Command {
	var flags trustFlags
	cmd := &cobra.Command{
		Use:   "bundle JOB",
		Short: "Print one file that proves a job and its merges offline",
		Long: `Print a job's record, its merges and the proof that the org's chain holds them,
once all of that verifies. Of other jobs the file holds only hashes.
It reads with KIWI_TOKEN, or else with this host's token.`,
		Example: "  countersign bundle job-1 > job-1.json\n  countersign verify job-1.json --keys keys.json --org acme",
		Args:    takes("JOB"),
		RunE: func(cmd *cobra.Command, args []string) error {
			jobID := args[0]
			if !record.ValidID(jobID) {
				return usagef(cmd, "a job id is %s", record.IDRule)
			}
			reader, err := a.openStories(cmd, &flags)
			if err != nil {
				return err
			}
			bundle, err := reader.api.Bundle(cmd.Context(), jobID)
			if err != nil {
				return noRecord(jobID, err)
			}
			proven, err := verify.Bundle(bundle, reader.trust.Options)
			if err != nil {
				return reader.trust.explain(err)
			}
			if proven.JobID != jobID {
				return failed(fmt.Errorf("the server sent a bundle that is not of job %s", jobID))
			}
			a.notef("job %s and %s, checked with keys %s", jobID, count(len(proven.Merges), "merge"), reader.trust.source)
			return a.recordWriter(a.stdout)(bytes.TrimSpace(bundle))
		},
	}
	flags.register(cmd)
	return cmd
}
