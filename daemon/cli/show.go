package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/shared/record"
)

func showCommand(a *app) *cobra.Command {
	var flags verifier.Flags
	var output, verbose bool
	cmd := &cobra.Command{
		Use:   "show JOB|COMMIT|PR_URL",
		Short: "Verify a job's record and merges, and print its receipt",
		Long: `Verify a job's record and merges, and print its receipt; --json prints the record.
A commit, such as HEAD or a merge commit, or a pull request's URL shows each of its jobs.
It reads with KIWI_TOKEN, or else with this host's token, which sees only the
host's own jobs. The exit code is about the record, not about the job's tests.`,
		Args: console.Takes("JOB, COMMIT or PR_URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			what := args[0]
			if !record.ValidID(what) && !evidence.IsURL(what) {
				what = evidence.LocalCommit(cmd.Context(), what)
				if what == "" {
					return console.Usagef(cmd, "give a job id, a commit or a pull request's whole URL; a job id is %s", record.IDRule)
				}
			}
			reader, trust, err := a.openReader(cmd, &flags)
			if err != nil {
				return err
			}
			found, err := reader.Find(cmd.Context(), what)
			if len(found) > 0 && found[0].ByTree {
				a.Notef("no record names that commit, so this shows the jobs that ended on the same tree")
			}
			if len(found) > 1 {
				a.Notef("%d jobs match", len(found))
			}
			if len(found) > 0 && (output || a.JSON) {
				a.Notef("checked with keys %s", reader.KeySource)
			}
			for i, s := range found {
				err = errors.Join(err, a.show(reader, s, output, verbose, i > 0))
			}
			return errors.Join(trust.Attach(err), evidence.Unchecked(found))
		},
	}
	flags.Register(cmd)
	cmd.Flags().BoolVar(&verbose, "verbose", false, "print the whole receipt: ids, digests, steps, the host and what is unknown")
	cmd.Flags().BoolVar(&output, "output", false, "print each step's kept output, once it matches the record's digest")
	return cmd
}

func (a *app) show(reader *evidence.Reader, s *evidence.Job, output, verbose, further bool) error {
	if s.Checkpoint == nil && s.Unchecked == nil && (output || a.JSON) {
		a.Notef("inclusion in the chain is not checked: the control plane signs no checkpoints")
	}
	switch {
	case output && errors.Is(s.Unchecked, evidence.ErrUnsigned): // its digests prove nothing
		return nil
	case output && a.noHome != nil:
		return a.noHome
	case output:
		return reader.KeptOutput(s.Record, a.showStep)
	case a.JSON:
		return a.WriteRecord(s.Stored)
	}
	text := s.String()
	if verbose {
		text = s.Verbose()
	}
	if further {
		text = "\n" + text
	}
	return a.Report(nil, text)
}

func (a *app) openReader(cmd *cobra.Command, flags *verifier.Flags) (*evidence.Reader, verifier.Trust, error) {
	t, err := flags.Resolve(cmd, a.pinnedKeys)
	if err != nil && !errors.Is(err, verifier.ErrNoPins) {
		return nil, t, err
	}
	reader, err := evidence.Open(cmd.Context(), a.host, t.Options, t.Source)
	return reader, t, err
}
