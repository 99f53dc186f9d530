package evidence

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/daemon/internal/trail"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/trailfile"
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
	if r.IsTurn() {
		return Unproven{fmt.Errorf("%s is a turn of a session, whose output no host keeps; its trail lists its tool calls", r.JobID)}
	}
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
		return Unproven{fmt.Errorf("%w\nOutput %s", problems, whereKept(r))}
	}
	return nil
}

func whereKept(r record.Record) string {
	return fmt.Sprintf("is kept on the host that ran the job (%s), for as long as record.keep says there", r.Execution.DaemonID)
}

// KeptTrail returns the trail that this host kept of a verified job, and its bytes, if it matches the record's digest.
func (rd *Reader) KeptTrail(r record.Record) (trailfile.Trail, []byte, error) {
	folder := rd.host.Home.Job(r.JobID)
	if !r.Execution.Trail.IsKnown() {
		return trailfile.Trail{}, nil, Unproven{noTrail(r, folder)}
	}
	text, err := trail.Read(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return trailfile.Trail{}, nil, Unproven{fmt.Errorf("this host doesn't have the trail of job %s\nA trail %s", r.JobID, whereKept(r))}
	}
	if err != nil {
		return trailfile.Trail{}, nil, Unproven{err}
	}
	t, err := trailfile.Check(text, r)
	if err != nil {
		return t, nil, Unproven{fmt.Errorf("%s is not shown, since %w", trail.File(folder), err)}
	}
	return t, text, nil
}

func noTrail(r record.Record, folder string) error {
	for _, path := range []string{trail.File(folder), string(trail.JobNotes(folder))} {
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("job %s was cut short before its trail was signed\nWhat had been noted is in %s, and no record vouches for it",
				r.JobID, path)
		}
	}
	return fmt.Errorf("the record of job %s has no trail: no agent's hooks reported to the host", r.JobID)
}

// KeptTask returns the redacted text that a verified record has only a digest of, or "" if this host doesn't keep it.
func (rd *Reader) KeptTask(r record.Record) (string, error) {
	text, err := outbox.Open(rd.host.Home).KeptTask(r)
	return redact.String(text), durable.UnlessAbsent(err)
}
