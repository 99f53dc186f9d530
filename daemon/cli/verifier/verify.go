// Package verifier is the verify command, and the flags with which any command
// says what it trusts. It needs nothing of a host, so it builds for Windows too.
package verifier

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A Host returns the keys that this host pinned and its org, or [ErrNoPins].
type Host func() (keys keyset.Set, org string, err error)

// RetiredKeyUsage describes --allow-retired-key.
const RetiredKeyUsage = "accept a file that you have kept since before its signing key was retired"

// Command returns the verify command.
func Command(c *console.Console, host Host) *cobra.Command {
	var (
		flags      Flags
		after      int64
		checkpoint string
		verbose    bool
		retired    bool
		accepted   int64
		files      handed
	)
	cmd := &cobra.Command{
		Use:   "verify FILE|-",
		Short: "Verify a record, a bundle or a chain, offline",
		Long: `Verify a record, a bundle or a chain, offline. Keys come from --keys or from this host's
pins, never from the file. One key serves every org, so give --org with --keys.
A chain must start at seq 1, or just after --after. Only --checkpoint shows a cut end.

For one job it prints the receipt too. Exit 0 says that the file is genuine, even if the
job's tests failed. A file fails if a revocation puts its records in doubt, or if only a retired
key vouches for it. --json prints ok, with the verdict or a failure that names the rule.`,
		Example: "  countersign verify chain.jsonl --keys keys.json --org acme --checkpoint chain.checkpoint",
		Args:    console.Takes("FILE, or - for stdin"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if after < 0 {
				return console.Usagef(cmd, "--after can't be negative")
			}
			// An unset shell variable must not switch the check off.
			if cmd.Flag("checkpoint").Changed && checkpoint == "" {
				return console.Usagef(cmd, "--checkpoint is empty")
			}
			if checkpoint == "-" && args[0] == "-" {
				return console.Usagef(cmd, "only one of FILE and --checkpoint can be stdin")
			}
			if err := files.checkFlags(cmd); err != nil {
				return err
			}
			t, err := flags.ResolveOn(cmd, host)
			switch {
			case errors.Is(err, ErrNoPins) && flags.AllowUnsigned:
				t.Source = "none"
			case errors.Is(err, ErrNoPins):
				return errors.New("no keys to verify with: this host has pinned none, so give --keys FILE; " +
					"the control plane publishes them at " + wire.KeysPath)
			case err != nil:
				return err
			}
			t.After, t.AllowRetiredKey = after, retired
			if checkpoint != "" {
				t.Checkpoint, err = ReadCheckpoint(c, checkpoint)
				if err != nil {
					return fmt.Errorf("--checkpoint: %w", err)
				}
			}
			return run(c, args[0], t, files, accepted, verbose)
		},
	}
	flags.Register(cmd)
	files.register(cmd)
	cmd.Flags().Int64Var(&after, "after", 0, "the file continues a chain after this `SEQ`")
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "the chain must match and reach the signed checkpoint in this `FILE`")
	cmd.Flags().Int64Var(&accepted, "accept-doubt", 0, "pass a chain in spite of the revocations up to this `SEQ`, which you know of")
	cmd.Flags().BoolVar(&retired, "allow-retired-key", false, RetiredKeyUsage)
	cmd.Flags().BoolVar(&verbose, "verbose", false, "print a job's whole receipt, or a chain's enrolments and records in doubt")
	return cmd
}

// ReadCheckpoint reads the file that --checkpoint names.
func ReadCheckpoint(c *console.Console, path string) ([]byte, error) {
	f, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	note, err := proof.ReadNote(f)
	if err == nil && len(bytes.TrimSpace(note)) == 0 {
		err = fmt.Errorf("%s is empty; `countersign export --save-checkpoint FILE` writes one", path)
	}
	return note, err
}

func run(c *console.Console, path string, t Trust, files handed, accepted int64, verbose bool) error {
	input, err := c.Open(path)
	if err != nil {
		return err
	}
	defer input.Close()
	verdict, err := verify.Stream(Pace(input, Room{Reading: 44 << 20, After: 30}), t.Options)
	var matched opened
	if err == nil {
		matched, err = files.check(c, verdict)
	}
	if failure, ok := errors.AsType[*verify.Failure](err); ok && c.JSON {
		_ = c.Report(verification{KeySource: t.Source, Failure: failure}, "") // the failure matters more than a closed stdout
	}
	if err != nil {
		return t.Attach(err)
	}
	result, text := verified(verdict, t.Source, verbose)
	if verdict.Job != nil {
		result.Opened, text = matched, text+matched.text(verdict.Job.Record)
	}
	result.Failure = doubted(verdict, accepted)
	result.OK = result.Failure == nil
	if err := c.Report(result, text); err != nil || result.OK {
		return err
	}
	return result.Failure
}

// doubted fails a chain for a revocation after the seq accepted, so that accepting one never hides the next.
func doubted(v *verify.Verdict, accepted int64) *verify.Failure {
	var newest int64
	for _, d := range slices.Concat(v.Doubts, v.ReachingOut) {
		newest = max(newest, d.Seq)
	}
	if newest == 0 || newest <= accepted {
		return nil
	}
	return &verify.Failure{Rule: verify.RuleRevoked, Detail: fmt.Sprintf("the chain is intact, but the revocation at seq %d puts records "+
		"in doubt. Once you have taken those into account, pass --accept-doubt %[1]d", newest)}
}
