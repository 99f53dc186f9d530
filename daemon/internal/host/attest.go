package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// errRunning keeps a report from taking the id of a job that this host is watching, which would lose that record.
var errRunning = errors.New("`countersign run` is recording that job on this host; give this one an id of its own")

// resendAfter is how long an open input's reports are only signed and spooled, after some could not be sent.
const resendAfter = 30 * time.Second

// Attest signs and sends the jobs that another harness reports in an input, as they arrive, and tells what became
// of each that it signed. A report that it can't take holds up no other, and gives a [*RejectedError].
func (h *Host) Attest(ctx context.Context, open func() (io.ReadCloser, error), tell func(outbox.Outcome)) error {
	defer h.holdKey()()
	checked, err := h.Gate(ctx)
	if err != nil {
		return err
	}
	input, err := open()
	if err != nil {
		return err
	}
	defer input.Close()
	reading, stop := Interruptible(ctx)
	defer stop()
	self, err := h.ready(reading)
	if err != nil {
		return err
	}
	h.Recover()

	in := intake{Host: h, signer: self.signer, facts: hostFacts(h.Home, checked, "", nil)}
	stream := &arrivals{input: input, interrupted: reading.Done(), catchUp: func() { in.catchUp(reading, self.remote, tell) }}
	for report, err := range attest.Read(stream) {
		in.add(report, err)
	}
	in.signPending()
	if in.overruled {
		h.Notef("the input's org_id, identity, execution.host and observed_by are ignored, and so is what only `run` observes, " +
			"such as the suite and the reviewed commit: only this host can give them")
	}

	ctx, stopSending := Interruptible(ctx)
	defer stopSending()
	if reading.Err() != nil && !self.remote.Host.Ephemeral {
		ctx = client.NewWaitLimit(hungWait).On(ctx)
	}
	if len(in.unsent) > 0 {
		var outcomes []outbox.Outcome
		outcomes, err = h.send(ctx, self.remote, in.unsent...)
		for _, outcome := range outcomes {
			tell(outcome)
		}
	}
	switch {
	case stream.cut:
		err = errors.Join(fmt.Errorf("%w before the input ended; %d signed", context.Cause(reading), in.signed), err)
	case in.signed+in.rejected == 0:
		err = errors.New("the input holds no record")
	}
	if in.rejected == 0 {
		return err
	}
	if err != nil {
		h.Notef("%v", err)
	}
	return &RejectedError{Rejected: in.rejected, Signed: in.signed, OnlyConflicts: in.conflicts == in.rejected && err == nil}
}

// An intake moves reports into the outbox a few at a time.
type intake struct {
	*Host
	signer attest.Signer
	facts  record.Host

	pending []attest.Report
	size    int

	unsent []string
	sendAt time.Time

	signed, rejected, conflicts int
	overruled, diskFailed       bool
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

// catchUp signs and sends what has arrived while the input stays open. What can't be sent waits for a later turn.
func (in *intake) catchUp(ctx context.Context, to *outbox.Remote, tell func(outbox.Outcome)) {
	in.signPending()
	if len(in.unsent) == 0 || time.Now().Before(in.sendAt) {
		return
	}
	outcomes, _ := in.send(client.NewWaitLimit(hungWait).On(ctx), to, in.unsent...) // the last turn gives the error
	in.unsent = nil
	for _, outcome := range outcomes {
		if outcome.Acknowledged() {
			tell(outcome)
		} else {
			in.unsent = append(in.unsent, outcome.JobID)
		}
	}
	if outbox.TallyOf(outcomes).Spooled > 0 {
		in.sendAt = time.Now().Add(resendAfter)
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
		in.unsent = append(in.unsent, id)
		in.signed++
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
