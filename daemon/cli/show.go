package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/outbox"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func showCommand(a *app) *cobra.Command {
	var flags trustFlags
	var output bool
	cmd := &cobra.Command{
		Use:   "show JOB|COMMIT|PR_URL",
		Short: "Verify a job's record and merges, and print its story",
		Long: `Verify a job's record and merges, and print its story; --json prints the record.
A commit, which may be a merge commit, or a pull request's URL shows each of its jobs.
It reads with KIWI_TOKEN, or else with this host's token, which sees only the
host's own jobs. The exit code is about the record, not about the job's tests.`,
		Args: takes("JOB, COMMIT or PR_URL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !record.ValidID(args[0]) && !isURL(args[0]) {
				return usagef(cmd, "give a job id, a commit's id or a pull request's whole URL; a job id is %s", record.IDRule)
			}
			reader, err := a.openStories(cmd, &flags)
			if err != nil {
				return err
			}
			found, err := reader.find(cmd.Context(), args[0])
			if len(found) > 1 {
				a.notef("%d jobs match", len(found))
			}
			if len(found) > 0 && (output || a.json) {
				a.notef("checked with keys %s", reader.trust.source)
			}
			for i, s := range found {
				err = errors.Join(err, a.show(s, output, i > 0))
			}
			return errors.Join(err, shortfalls(found))
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&output, "output", false, "print each step's kept output, once it matches the record's digest")
	return cmd
}

func (a *app) show(s *story, output, further bool) error {
	if s.Checkpoint == nil && s.shortfall == nil && (output || a.json) {
		a.notef("inclusion in the chain is not checked: the control plane signs no checkpoints")
	}
	switch {
	case output && errors.Is(s.shortfall, errUnsignedRecord): // its digests prove nothing
		return nil
	case output:
		return a.showOutput(s.Record)
	case a.json:
		return a.recordWriter(a.stdout)(s.stored)
	case further:
		return a.report(nil, "\n"+s.String())
	}
	return a.report(nil, s.String())
}

// caller returns a client that can read records, and whose token it holds.
func (a *app) caller(ctx context.Context) (api *client.Client, who wire.Caller, err error) {
	if token := env("KIWI_TOKEN"); token != "" {
		if api, err = connect(token); err == nil {
			who, err = api.Whoami(ctx)
		}
		return api, who, err
	}
	e, err := enrolment()
	if notEnrolled(err) {
		return nil, who, errors.New("KIWI_TOKEN is not set and this host is not enrolled; set it to a read token of your org")
	}
	if err != nil {
		return nil, who, err
	}
	a.noteOtherURL(e)
	api, err = client.New(e.APIURL, e.Token)
	return api, wire.Caller{OrgID: e.OrgID, Scope: wire.ScopeAttest, DaemonID: e.ID}, err
}

func noRecord(jobID string, err error) error {
	if errors.Is(err, client.ErrUnsealed) {
		return failed(err)
	}
	if !turnedAway(err) || client.Status(err) != http.StatusNotFound {
		return err
	}
	if h, homeErr := home.Locate(); homeErr == nil && outbox.IsSpooled(h, jobID) {
		err = fmt.Errorf("job %s is still in this host's spool; run `countersign sync`", jobID)
	}
	return failed(err)
}
