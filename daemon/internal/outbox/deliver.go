package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// Deliver sends the spool, oldest first, and returns an outcome for each entry.
// The error is what stopped it early, such as an unreachable control plane; the
// outcomes are complete even then. A disk that can't be written stops nothing.
//
// The jobs named in own always get an outcome, even if another process delivered
// them first. A caller that names some leaves the rest of the spool to a process
// that is already sending it.
func (o *Outbox) Deliver(ctx context.Context, own ...string) ([]Outcome, error) {
	unlock, alone := o.Home.TryLock("delivery")
	if alone {
		defer unlock()
	}
	var queue []string
	var unread error
	if alone || len(own) == 0 {
		queue, unread = o.Waiting()
	}
	d := delivery{Outbox: o}
	mine, seen := map[string]bool{}, map[string]bool{}
	for _, id := range own {
		mine[id] = true
	}
	for _, id := range append(queue, own...) {
		if !seen[id] {
			seen[id] = true
			d.add(ctx, id, mine[id])
		}
	}
	d.send(ctx, d.batch)
	return d.outcomes, cmp.Or(d.stopped, unread)
}

// Waiting returns the ids of the jobs in the spool, oldest first.
func (o *Outbox) Waiting() ([]string, error) {
	files, err := os.ReadDir(o.Home.Spool())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("can't read the spool: %w", err)
	}
	var ids []string
	queued := map[string]time.Time{}
	for _, file := range files {
		id, isEntry := strings.CutSuffix(file.Name(), ".json")
		if !isEntry || strings.HasPrefix(id, ".") {
			continue
		}
		ids = append(ids, id)
		if info, err := file.Info(); err == nil {
			queued[id] = info.ModTime()
		}
	}
	slices.SortStableFunc(ids, func(a, b string) int { return queued[a].Compare(queued[b]) })
	return ids, nil
}

// maxBatch is well under the API's limit, so that a batch is sealed within one request's time.
const maxBatch = 200

// A delivery holds one batch of attestations in memory at a time.
type delivery struct {
	*Outbox
	outcomes []Outcome
	stopped  error
	batch    []entry
	size     int
}

type entry struct {
	outcome int // its index
	*record.Attestation
	signed []byte
}

func (d *delivery) add(ctx context.Context, id string, mine bool) {
	outcome := Outcome{JobID: id, State: Spooled, Path: d.spoolFile(id)}
	if d.stopped != nil {
		outcome.Reason = d.stopped.Error()
		d.outcomes = append(d.outcomes, outcome)
		return
	}
	a, err := load(outcome.Path, id)
	switch gone := errors.Is(err, fs.ErrNotExist) && !exists(outcome.Path); {
	case err == nil:
	case d.unsaved != nil && d.unsaved.Record.JobID == id:
		a, err = d.unsaved, nil
	case gone && !mine: // another process has delivered it
		return
	case gone:
		a, err = d.Attestation(id)
	default:
		if kept, unsound := load(d.jobFile(id, attestationFile), id); unsound == nil {
			outcome.Mended = fmt.Sprintf("%v; the copy in the job's folder takes its place", err)
			_ = d.enqueue(id, kept.Doc.Bytes(), time.Now()) // if not now, then at the next delivery
			a, err = kept, nil
		}
	}
	if err != nil {
		outcome.State, outcome.Reason = Damaged, err.Error()
		d.outcomes = append(d.outcomes, outcome)
		return
	}
	signed := a.Doc.Bytes()
	if len(d.batch) == maxBatch || d.size+len(signed)+1 > wire.MaxBody/2 {
		d.send(ctx, d.batch)
		d.batch, d.size = nil, 0
	}
	d.batch, d.size = append(d.batch, entry{len(d.outcomes), a, signed}), d.size+len(signed)+1
	d.outcomes = append(d.outcomes, outcome)
}

func (d *delivery) send(ctx context.Context, batch []entry) {
	if len(batch) == 0 {
		return
	}
	if d.stopped != nil {
		d.hold(batch, Spooled, d.stopped)
		return
	}
	lines := make([][]byte, len(batch))
	for i, e := range batch {
		lines[i] = e.signed
	}
	results, err := d.Client.Post(ctx, lines)
	switch status := client.Status(err); {
	case err == nil:
		unowed := d.owe(batch, results)
		for i, e := range batch {
			d.settle(ctx, e, results[i], unowed)
		}
	case status != http.StatusRequestEntityTooLarge && status != http.StatusBadRequest:
		d.stopped = err
		d.hold(batch, Spooled, err)
	case len(batch) == 1:
		d.hold(batch, Refused, err)
	default:
		// The body as a whole was turned away, perhaps by a proxy, for its size or for one line.
		d.send(ctx, batch[:len(batch)/2])
		d.send(ctx, batch[len(batch)/2:])
	}
}

// owe notes what was acknowledged before any of it leaves the spool.
func (d *delivery) owe(batch []entry, results []wire.Result) error {
	var debts []Debt
	for i, e := range batch {
		state, debt := acknowledged(e.Record.JobID, results[i]), d.DebtOf(e.Attestation)
		if state == Sealed {
			debt.Seq, debt.RecordHash = results[i].Seq, results[i].RecordHash
		}
		if state != Spooled {
			debts = append(debts, debt)
		}
	}
	return d.Owe(debts...)
}

func (d *delivery) hold(batch []entry, state State, why error) {
	for _, e := range batch {
		d.outcomes[e.outcome].State, d.outcomes[e.outcome].Reason = state, why.Error()
	}
}

func (d *delivery) settle(ctx context.Context, e entry, result wire.Result, unowed error) {
	outcome := &d.outcomes[e.outcome]
	switch state := acknowledged(outcome.JobID, result); {
	case state != Spooled:
		ack := Outcome{JobID: outcome.JobID, State: state, Seq: result.Seq, RecordHash: result.RecordHash}
		if ack.Unsettled = unowed; unowed == nil {
			ack.Unsettled = d.release(ack, e.signed)
		}
		ack.Mended = outcome.Mended
		*outcome = ack
	case result.Problem == nil:
		outcome.Reason = fmt.Sprintf("the answer (status %d) did not acknowledge this record", result.Status)
	default:
		outcome.Reason = cmp.Or(result.Problem.Detail, string(result.Problem.Code))
		if result.Status >= 400 && !client.Transient(result.Status) {
			outcome.State, outcome.Taken = Refused, result.Status == http.StatusConflict
		}
		if outcome.Taken && outcome.Mended != superseded {
			d.reclaim(ctx, e)
		}
	}
}

// release takes an acknowledged entry out of the spool. If any of this fails or a
// crash undoes it, the entry is sent again, which is harmless.
func (d *delivery) release(ack Outcome, signed []byte) error {
	if err := d.keep(ack.JobID, signed); err != nil {
		return err
	}
	text, _ := json.Marshal(ack) // its strings came from JSON
	path, at := d.jobFile(ack.JobID, ackFile), d.acknowledgedAt()
	if err := cmp.Or(os.WriteFile(path, text, 0o600), os.Chtimes(path, at, at)); err != nil {
		return err
	}
	if err := os.Remove(d.spoolFile(ack.JobID)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// acknowledged accepts only an answer that names this very record.
func acknowledged(jobID string, r wire.Result) State {
	switch {
	case r.JobID != jobID || r.RecordID != record.ExecutionID(jobID) || r.Problem != nil:
		return Spooled
	case r.Status == http.StatusAccepted:
		return Accepted
	case (r.Status == http.StatusCreated || r.Status == http.StatusOK) && r.Seq > 0 && canon.IsDigest(r.RecordHash):
		return Sealed
	}
	return Spooled
}
