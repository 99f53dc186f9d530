package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func showCommand(a *app) *cobra.Command {
	var flags verifier.Flags
	var output bool
	cmd := &cobra.Command{
		Use:   "show JOB|COMMIT|PR_URL",
		Short: "Verify a job's record and merges, and print its story",
		Long: `Verify a job's record and merges, and print its story; --json prints the record.
A commit, such as HEAD or a merge commit, or a pull request's URL shows each of its jobs.
It reads with KIWI_TOKEN, or else with this host's token, which sees only the
host's own jobs. The exit code is about the record, not about the job's tests.`,
		Args: console.Takes("JOB, COMMIT or PR_URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			what := args[0]
			if !record.ValidID(what) && !evidence.IsURL(what) {
				if what = evidence.LocalCommit(cmd.Context(), what); what == "" {
					return console.Usagef(cmd, "give a job id, a commit or a pull request's whole URL; a job id is %s", record.IDRule)
				}
			}
			reader, err := a.openStories(cmd, &flags)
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
				a.Notef("checked with keys %s", reader.Trust.Source)
			}
			for i, s := range found {
				err = errors.Join(err, a.show(s, output, i > 0))
			}
			return errors.Join(stillSpooled(what, err), evidence.Shortfalls(found))
		},
	}
	flags.Register(cmd)
	cmd.Flags().BoolVar(&output, "output", false, "print each step's kept output, once it matches the record's digest")
	return cmd
}

func (a *app) show(s *evidence.Story, output, further bool) error {
	if s.Checkpoint == nil && s.Shortfall == nil && (output || a.JSON) {
		a.Notef("inclusion in the chain is not checked: the control plane signs no checkpoints")
	}
	switch {
	case output && errors.Is(s.Shortfall, evidence.ErrUnsigned): // its digests prove nothing
		return nil
	case output:
		return a.showOutput(s.Record)
	case a.JSON:
		return a.RecordWriter(a.Stdout)(s.Stored)
	case further:
		return a.Report(nil, "\n"+s.String())
	}
	return a.Report(nil, s.String())
}

func (a *app) openStories(cmd *cobra.Command, flags *verifier.Flags) (*evidence.Reader, error) {
	t, err := flags.Resolve(cmd, pinnedKeys)
	if err != nil && !notEnrolled(err) {
		return nil, err
	}
	api, who, err := a.caller(cmd.Context())
	if err != nil {
		return nil, err
	}
	t.Org = cmp.Or(t.Org, who.OrgID)
	if t.Source == "" {
		if t.Keys, err = api.Keys(cmd.Context()); err != nil {
			return nil, err
		}
		t.Source = "fetched just now from the server that sent the record; pin it with --keys"
	}
	return evidence.NewReader(cmd.Context(), api, t, who.DaemonID, a.newerPins), nil
}

// stillSpooled gives the cause when the control plane lacks a job that this host has yet to send.
func stillSpooled(jobID string, err error) error {
	if h, unlocated := state.Locate(); unlocated == nil && client.HasCode(err, wire.CodeNotFound) && outbox.IsSpooled(h, jobID) {
		return console.Failed(fmt.Errorf("job %s is still in this host's spool; run `countersign sync`", jobID))
	}
	return err
}
