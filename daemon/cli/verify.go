package cli

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/harmless"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A verification is what verify prints under --json.
type verification struct {
	// OK is true exactly when the exit code is 0.
	OK bool `json:"ok"`
	*verify.Verdict
	KeySource string          `json:"key_source"`
	Failure   *verify.Failure `json:"failure,omitzero"`
}

func verifyCommand(a *app) *cobra.Command {
	var (
		flags      trustFlags
		after      int64
		checkpoint string
	)
	cmd := &cobra.Command{
		Use:   "verify FILE|-",
		Short: "Verify a record, a bundle or a chain, offline",
		Long: `Verify a record, a bundle or a chain. Keys come from --keys or from what this
host pinned: never from the file, and never from the network unasked.`,
		Example: "  countersign verify chain.jsonl --keys keys.json --org acme --checkpoint chain.checkpoint",
		Args:    takes("FILE, or - for stdin"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if after < 0 {
				return usagef(cmd, "--after can't be negative")
			}
			// An unset shell variable must not switch the check off.
			if cmd.Flag("checkpoint").Changed && checkpoint == "" {
				return usagef(cmd, "--checkpoint is empty")
			}
			if checkpoint == "-" && args[0] == "-" {
				return usagef(cmd, "only one of FILE and --checkpoint can be stdin")
			}
			t, err := flags.resolve(cmd)
			switch {
			case notEnrolled(err) && flags.allowUnsigned:
				t.source = "none"
			case notEnrolled(err):
				return errors.New("no keys to verify with: this host has pinned none, so give --keys FILE; the control plane publishes them at " + wire.KeysPath)
			case err != nil:
				return err
			}
			t.After = after
			if checkpoint != "" {
				if t.Checkpoint, err = a.readCheckpoint(checkpoint); err != nil {
					return fmt.Errorf("--checkpoint: %w", err)
				}
			}
			return a.verify(args[0], t)
		},
	}
	flags.register(cmd)
	cmd.Flags().Int64Var(&after, "after", 0, "the file continues a chain after this `SEQ`")
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "the chain must match and reach the signed checkpoint in this `FILE`")
	return cmd
}

func (a *app) readCheckpoint(path string) ([]byte, error) {
	f, err := a.open(path)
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

func (a *app) verify(path string, t trust) error {
	input, err := a.open(path)
	if err != nil {
		return err
	}
	defer input.Close()
	// Little stays live and each record leaves much garbage, so by default the collector runs all the time.
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(44 << 20)
	verdict, err := verify.Stream(input, t.Options)
	if failure, ok := errors.AsType[*verify.Failure](err); ok && a.json {
		_ = a.report(verification{KeySource: t.source, Failure: failure}, "") // the failure matters more than a closed stdout
	}
	if err != nil {
		return t.explain(err)
	}
	text := harmless.Indented(verdict.String(), "") + "\n  keys           " + harmless.Line(t.source)
	return a.report(verification{OK: true, Verdict: verdict, KeySource: t.source}, text)
}
