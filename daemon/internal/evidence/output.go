package evidence

import (
	"errors"
	"fmt"
	"io"

	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/shared/record"
)

// RunReceipt is what a person reads when a job has run: its receipt, which says nothing of signatures until the record is sealed.
func RunReceipt(run *host.RunResult) string {
	if run.Sealed == nil {
		return receipt.Unsealed(run.Record)
	}
	return receipt.Receipt{Record: *run.Sealed, Hash: run.SealedHash, Keys: receipt.KeysPinned}.String()
}

// KeptOutput passes show the output that this host kept of each step of a verified job, if it matches the record's digest.
func (rd *Reader) KeptOutput(r record.Record, show func(step record.Step, path string, output io.Reader) error) error {
	if !record.Is(r.Execution.ObservedBy, record.ObservedByRun) {
		return Unproven{fmt.Errorf("another harness ran job %s, so no host kept its output; ask that harness", r.JobID)}
	}
	var problems error
	for _, step := range job.Steps(r) {
		kept, err := job.OpenOutput(rd.host.Home.Job(r.JobID), step)
		if err == nil {
			err = errors.Join(show(step, kept.Path, kept), kept.Close())
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("step %s %s: %w", step.Step, step.Phase, err))
		}
	}
	if problems != nil {
		return Unproven{fmt.Errorf("%w\nOutput is kept for 30 days, on the host that ran the job (%s)", problems, r.Execution.DaemonID)}
	}
	return nil
}
