package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/shared/record"
)

func showCommand(a *app) *cobra.Command {
	var flags verifier.Flags
	var how showing
	cmd := &cobra.Command{
		Use:   "show JOB|COMMIT|PR_URL",
		Short: "Verify a job's record and merges, and print its receipt",
		Long: `Verify a job's record and merges, and print its receipt; --json prints the record.
A commit or a pull request's URL shows each of its jobs, though nothing proves that the server
left none out. It reads with KIWI_TOKEN, or else with this host's token, which sees only the
host's own jobs.

It exits 0 for a genuine record, even of failed tests, and 2 if no proof can be had just now.
It exits 1 for a record that is unsigned or in doubt, and for --output that is missing or altered.`,
		Args: console.Takes("JOB, COMMIT or PR_URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			what := args[0]
			if !record.ValidID(what) && !evidence.IsURL(what) {
				what = evidence.LocalCommit(cmd.Context(), what)
				if what == "" {
					return console.Usagef(cmd, "give a job id, a commit or a pull request's whole URL; a job id is %s", record.IDRule)
				}
			}
			if err := how.check(cmd); err != nil {
				return err
			}
			reader, trust, err := a.openReader(cmd, &flags)
			if err != nil {
				return err
			}
			found, err := reader.Find(cmd.Context(), what)
			doubt := evidence.InDoubt(found)
			if doubt != nil && (how.kept() || a.JSON || len(found) > 1) { // a lone receipt starts with it
				a.Notef("%v", doubt)
			}
			if len(found) > 0 && found[0].ByTree {
				a.Notef("no record names that commit, so this shows the jobs that ended on the same tree")
			}
			if slices.ContainsFunc(found, func(s *evidence.Job) bool { return s.ByVerdict }) {
				a.Notef("this includes the jobs that the gate's newest verdict on it names")
			}
			if len(found) > 1 && how.saveTrail != "" {
				return console.Usagef(cmd, "%d jobs match, and --save-trail takes one; give its id", len(found))
			}
			if len(found) > 1 {
				a.Notef("%d jobs match", len(found))
			}
			if len(found) > 0 && (how.kept() || a.JSON) {
				a.Notef("checked with keys %s", reader.KeySource)
			}
			for i, s := range found {
				err = errors.Join(err, a.show(reader, s, how, i > 0))
			}
			return orDoubt(errors.Join(trust.Attach(err), evidence.Unchecked(found)), doubt)
		},
	}
	flags.Register(cmd)
	cmd.Flags().BoolVar(&how.verbose, "verbose", false, "print the whole receipt: ids, digests, steps, the host and what is unknown")
	cmd.Flags().BoolVar(&how.output, "output", false, "print each step's kept output, once it matches the record's digest")
	cmd.Flags().BoolVar(&how.trail, "trail", false, "print the job's tool calls, once they match the record's digest")
	cmd.Flags().StringVar(&how.saveTrail, "save-trail", "", "check the trail, and write it to this `FILE` to hand over")
	return cmd
}

// orDoubt ends a command that has told of a doubt, which may be nil, and has met err since.
func orDoubt(err, doubt error) error {
	switch {
	case doubt == nil:
		return err
	case err == nil:
		return errFailed
	}
	return failed{err}
}

// showing is what show's flags ask for.
type showing struct {
	verbose, output, trail bool
	saveTrail              string
}

// kept reports whether that is something the host kept, in the place of the receipt.
func (s showing) kept() bool { return s.output || s.trail || s.saveTrail != "" }

func (s showing) check(cmd *cobra.Command) error {
	switch {
	case cmd.Flag("save-trail").Changed && (s.saveTrail == "" || s.saveTrail == "-"):
		return console.Usagef(cmd, "--save-trail needs a file's name")
	case s.output && (s.trail || s.saveTrail != ""):
		return console.Usagef(cmd, "ask for the output or for the trail, not for both")
	}
	return nil
}

func (a *app) show(reader *evidence.Reader, s *evidence.Job, how showing, further bool) error {
	if s.Checkpoint == nil && s.Unchecked == nil && (how.kept() || a.JSON) {
		a.Notef("inclusion in the chain is not checked: the control plane signs no checkpoints")
	}
	unsigned := errors.Is(s.Unchecked, evidence.ErrUnsigned) // its digests prove nothing
	switch {
	case how.kept() && unsigned:
		return nil
	case how.kept() && a.noHome != nil:
		return a.noHome
	case how.output:
		return reader.KeptOutput(s.Record, a.showStep)
	case how.kept():
		return a.showTrail(reader, s.Record, how)
	case a.JSON:
		return a.WriteRecord(s.Stored)
	}
	text := s.String()
	if how.verbose {
		text = s.Verbose()
	}
	if further {
		text = "\n" + text
	}
	if a.noHome == nil && !unsigned {
		text += a.keptTask(reader, s.Record, how.verbose)
	}
	return a.Report(nil, text)
}

func (a *app) openReader(cmd *cobra.Command, flags *verifier.Flags) (*evidence.Reader, verifier.Trust, error) {
	t, err := flags.Resolve(cmd, a.pinnedKeys)
	if err != nil && !errors.Is(err, verifier.ErrNoPins) {
		return nil, t, err
	}
	a.host.CI.Org = cmp.Or(t.Org, a.host.CI.Org)
	reader, err := evidence.Open(cmd.Context(), a.host, t.Options, t.Source)
	return reader, t, err
}
