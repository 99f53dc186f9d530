package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/host/jobgate"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

func attestCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attest FILE|-",
		Short: "Record jobs that another program ran and reports",
		Long: `Sign and post jobs that another harness, such as your CI, ran and reports. Their
records say that this host did not watch them. The input is JSON in the shape of a
record: one object, several, or an array. Only job_id is needed; a missing fact is
"unknown". The same input again gives the same records, so it is safe to repeat.`,
		Example: `  echo '{"job_id": "job-1", "verification": {"final_outcome": "pass"}}' | countersign attest -`,
		Args:    console.Takes("FILE, or - for stdin"),
		RunE: inHome(func(cmd *cobra.Command, h state.Home) error {
			checked, err := a.gate(cmd.Context(), h)
			if err != nil {
				return err
			}
			input, err := a.Open(cmd.Flags().Arg(0))
			if err != nil {
				return err
			}
			defer input.Close()
			box, err := a.openOutbox(cmd.Context())
			if err != nil {
				return err
			}
			a.spoolAbandoned(box)
			return a.attest(cmd.Context(), box, jobgate.NewReports(h, checked, a.Notef), input)
		}),
	}
}

func (a *app) attest(ctx context.Context, box *outbox.Outbox, reports *jobgate.Reports, input io.Reader) error {
	// Reading one large value leaves as much garbage again.
	debug.SetMemoryLimit(192 << 20)
	in := intake{app: a, box: box, reports: reports}
	for report, err := range attest.Read(input) {
		in.add(report, err)
	}
	in.flush()
	if in.overruled {
		a.Notef("the input's org_id, identity, execution.host and observed_by are ignored: only this host can give them")
	}
	if len(in.jobIDs) == 0 && in.rejected == 0 {
		return errors.New("the input holds no record")
	}
	var deliveryErr error
	if len(in.jobIDs) > 0 {
		var outcomes []outbox.Outcome
		outcomes, deliveryErr = a.deliver(ctx, box, in.jobIDs...)
		for _, outcome := range outcomes {
			if err := a.Report(outcome, outcomeLine(outcome)); err != nil {
				return err
			}
		}
	}
	if in.rejected == 0 {
		return deliveryErr
	}
	if deliveryErr != nil && deliveryErr.Error() != "" {
		a.Notef("%v", deliveryErr)
	}
	return console.Exit(max(in.code, console.ExitCode(deliveryErr)), fmt.Errorf(
		"%d not attested, %d signed; put that right and give all of the input again", in.rejected, len(in.jobIDs)))
}

// An intake moves reports into the outbox a few at a time. A bad one holds up no other.
type intake struct {
	*app
	box     *outbox.Outbox
	reports *jobgate.Reports
	pending []attest.Report
	size    int

	jobIDs                []string
	rejected, code        int
	overruled, diskFailed bool
}

func (in *intake) add(report attest.Report, err error) {
	if err != nil {
		in.reject(report, err)
		return
	}
	org := report.Record.OrgID
	in.overruled = in.overruled || report.Overruled || org != "" && org != in.box.Enrolment.OrgID
	in.pending, in.size = append(in.pending, report), in.size+report.Size
	if len(in.pending) == 256 || in.size > 8<<20 {
		in.flush()
	}
}

// errRunning keeps a report from taking the id of a job that this host is watching, which would lose that record.
var errRunning = errors.New("`countersign run` is recording that job on this host; give this one an id of its own")

func (in *intake) flush() {
	running, unread := host.JournalOf(in.box.Home).Jobs()
	in.pending = slices.DeleteFunc(in.pending, func(report attest.Report) bool {
		err := unread
		if slices.Contains(running, report.Record.JobID) {
			err = errRunning
		}
		if err != nil {
			in.reject(report, fmt.Errorf("job %s: %w", report.Record.JobID, err))
		}
		return err != nil
	})
	records := make([]record.Record, len(in.pending))
	for i, report := range in.pending {
		records[i] = report.Record
	}
	signed, errs := in.reports.Put(in.box, records)
	for i, report := range in.pending {
		if errs[i] != nil {
			in.reject(report, fmt.Errorf("job %s: %w", report.Record.JobID, errs[i]))
			continue
		}
		in.jobIDs = append(in.jobIDs, report.Record.JobID)
		if trimmed := signed[i].Trimmed; len(trimmed) > 0 {
			in.Notef("job %s: trimmed to fit a record: %s", report.Record.JobID, strings.Join(trimmed, ", "))
		}
	}
	in.pending, in.size = nil, 0
}

func (in *intake) reject(report attest.Report, err error) {
	if ofDisk := state.Remedy(err) != ""; !ofDisk || !in.diskFailed { // which would be the same for every job
		in.Notef("%s: %v", report.Where, err)
		in.diskFailed = in.diskFailed || ofDisk
	}
	in.rejected++
	if errors.Is(err, outbox.ErrConflict) || errors.Is(err, errRunning) {
		in.code = max(in.code, console.ExitFailed)
	} else {
		in.code = console.ExitUsage
	}
}
