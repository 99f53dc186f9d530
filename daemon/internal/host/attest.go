package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// errRunning keeps a report from taking the id of a job that this host is watching, which would lose that record.
var errRunning = errors.New("`countersign run` is recording that job on this host; give this one an id of its own")

// Attest signs and sends the jobs that another harness reports in an input, and returns what became
// of those that it signed. A report that it can't take holds up no other, and gives a [*RejectedError].
func (h *Host) Attest(ctx context.Context, open func() (io.ReadCloser, error)) ([]outbox.Outcome, error) {
	defer h.holdKey()()
	checked, err := h.Gate(ctx)
	if err != nil {
		return nil, err
	}
	input, err := open()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	self, err := h.ready(ctx)
	if err != nil {
		return nil, err
	}
	h.Recover()

	in := intake{Host: h, signer: self.signer, facts: hostFacts(h.Home, checked, "", nil)}
	for report, err := range attest.Read(input) {
		in.add(report, err)
	}
	in.signPending()
	if in.overruled {
		h.Notef("the input's org_id, identity, execution.host and observed_by are ignored, and so is what only `run` observes, " +
			"such as the suite and the reviewed commit: only this host can give them")
	}

	var outcomes []outbox.Outcome
	if len(in.signed) > 0 {
		outcomes, err = h.send(ctx, self.remote, in.signed...)
	} else if in.rejected == 0 {
		err = errors.New("the input holds no record")
	}
	if in.rejected == 0 {
		return outcomes, err
	}
	if err != nil {
		h.Notef("%v", err)
	}
	return outcomes, &RejectedError{Rejected: in.rejected, Signed: len(in.signed), OnlyConflicts: in.conflicts == in.rejected && err == nil}
}

// An intake moves reports into the outbox a few at a time.
type intake struct {
	*Host
	signer attest.Signer
	facts  record.Host

	pending []attest.Report
	size    int

	signed                []string
	rejected, conflicts   int
	overruled, diskFailed bool
}

func (in *intake) add(report attest.Report, err error) {
	if err != nil {
		in.reject(report, err)
		return
	}
	org := report.Record.OrgID
	in.overruled = in.overruled || report.Overruled || org != "" && org != in.signer.OrgID
	in.pending = append(in.pending, report)
	in.size += report.Size
	if len(in.pending) == 256 || in.size > 8<<20 {
		in.signPending()
	}
}

func (in *intake) signPending() {
	running, unread := in.journal().Jobs()
	var reports []attest.Report
	var records []record.Record
	for _, report := range in.pending {
		if slices.Contains(running, report.Record.JobID) {
			in.reject(report, fmt.Errorf("job %s: %w", report.Record.JobID, errRunning))
		} else if unread != nil {
			in.reject(report, fmt.Errorf("job %s: %w", report.Record.JobID, unread))
		} else {
			reports, records = append(reports, report), append(records, report.Record)
		}
	}
	in.pending, in.size = nil, 0

	signed, errs := in.putLogged(records)
	for i, report := range reports {
		id := report.Record.JobID
		if errs[i] != nil {
			in.reject(report, fmt.Errorf("job %s: %w", id, errs[i]))
			continue
		}
		in.signed = append(in.signed, id)
		if trimmed := signed[i].Trimmed; len(trimmed) > 0 {
			in.Notef("job %s: trimmed to fit a record: %s", id, strings.Join(trimmed, ", "))
		}
	}
}

// putLogged spools records with the host's facts, and logs the start and end of each new job.
func (in *intake) putLogged(records []record.Record) ([]attest.Signed, []error) {
	var fresh []int
	var starts, ends []audit.Event
	seen, facts := map[string]bool{}, in.facts
	for i, r := range records {
		if !seen[r.JobID] && !in.outbox().Has(r.JobID) {
			seen[r.JobID] = true
			fresh = append(fresh, i)
			starts = append(starts, starting(r.JobID, record.ObservedByAttest, facts).event(actionStart))
		}
	}
	in.log(&facts, starts)
	for i := range records {
		records[i].Execution.Host = facts
	}
	signed, errs := in.outbox().PutAll(in.signer, records)
	for _, i := range fresh {
		d := ending(records[i])
		d.Rejected = errs[i] != nil
		ends = append(ends, d.event(actionEnd))
	}
	in.log(&facts, ends)
	return signed, errs
}

// log only notes a failure: the jobs are over, so a log that can't be written must cost no record.
func (in *intake) log(facts *record.Host, events []audit.Event) {
	if len(events) == 0 {
		return
	}
	if err := in.logAsHead(facts, events...); err != nil {
		in.Notef("%s is not logged: %v", events[0].Action, err)
	}
}

func (in *intake) reject(report attest.Report, err error) {
	if ofDisk := state.Remedy(err) != ""; !ofDisk || !in.diskFailed { // which would be the same for every job
		in.Notef("%s: %v", report.Where, err)
		in.diskFailed = in.diskFailed || ofDisk
	}
	in.rejected++
	if errors.Is(err, outbox.ErrConflict) || errors.Is(err, errRunning) {
		in.conflicts++
	}
}
