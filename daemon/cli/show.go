package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/outbox"
	"github.com/countersign/countersign/daemon/receipt"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

func showCommand(a *app) *cobra.Command {
	var flags trustFlags
	var output bool
	cmd := &cobra.Command{
		Use:   "show JOB",
		Short: "Fetch a job's record, verify it and print its receipt",
		Long: `Fetch a job's record, verify it and print its receipt; --json prints the record.
It reads with KIWI_TOKEN, or else with this host's token, which sees only the
host's own jobs. The exit code is about the record, not about the job's tests.`,
		Args: takes("JOB"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !record.ValidID(args[0]) {
				return usagef(cmd, "a job id is %s", record.IDRule)
			}
			t, err := flags.resolve(cmd)
			if err != nil && !notEnrolled(err) {
				return err
			}
			return a.show(cmd.Context(), args[0], t, output)
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&output, "output", false, "print each step's kept output, once it matches the record's digest")
	return cmd
}

func (a *app) show(ctx context.Context, jobID string, t trust, output bool) error {
	api, org, err := a.reader(ctx)
	if err != nil {
		return err
	}
	if t.Org == "" {
		t.Org = org
	}
	if t.source == "" {
		if t.Keys, err = api.Keys(ctx); err != nil {
			return err
		}
		t.source = "fetched just now from the server that sent the record; pin it with --keys"
	}
	stored, err := api.Record(ctx, jobID)
	if err != nil {
		return noRecord(jobID, err)
	}
	// A control plane with no key gets its receipt, marked unsigned, but not exit code 0.
	options := t.Options
	options.AllowUnsigned = t.AllowUnsigned || len(t.Keys) == 0
	verdict, err := verify.Record(stored, options)
	if err != nil {
		return t.explain(err)
	}
	var r record.Record
	if verdict.Format != verify.FormatCountersign || json.Unmarshal(stored, &r) != nil || r.Ver != record.VerExecution || r.JobID != jobID {
		return failed(fmt.Errorf("the server sent a record that is not the execution record of job %s", jobID))
	}
	unverified := verdict.Uncovered > 0 && !t.AllowUnsigned
	switch {
	case output && unverified: // its digests prove nothing
	case output:
		a.notef("checked with keys %s", t.source)
		err = a.showOutput(r)
	case a.json:
		a.notef("checked with keys %s", t.source)
		err = a.recordWriter(a.stdout)(stored)
	default:
		err = a.report(nil, receipt.Receipt{Record: r, Hash: verdict.LastHash, Keys: t.source, HostPinned: verdict.HostsPinned}.String())
	}
	if unverified {
		return failed(errors.New("the record is unsigned, so it is not verified; --allow-unsigned accepts that"))
	}
	return err
}

// reader returns a client that can read records, and its org.
func (a *app) reader(ctx context.Context) (*client.Client, string, error) {
	if token := env("KIWI_TOKEN"); token != "" {
		api, err := connect(token)
		if err != nil {
			return nil, "", err
		}
		who, err := api.Whoami(ctx)
		return api, who.OrgID, err
	}
	e, err := enrolment()
	if notEnrolled(err) {
		return nil, "", errors.New("KIWI_TOKEN is not set and this host is not enrolled; set it to a read token of your org")
	}
	if err != nil {
		return nil, "", err
	}
	a.noteOtherURL(e)
	api, err := client.New(e.APIURL, e.Token)
	return api, e.OrgID, err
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
