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

// A State is where an attestation stands after a delivery.
type State string

// The states. An attestation in any of the last three is still in the spool.
const (
	Sealed   State = "sealed"   // in the chain
	Accepted State = "accepted" // durable at the control plane, which will seal it unasked
	Spooled  State = "spooled"  // waiting for the next delivery
	Refused  State = "refused"  // the control plane won't take these bytes
	Damaged  State = "damaged"  // the spool's file is no attestation
)

// An Outcome is what became of one job's attestation.
type Outcome struct {
	JobID      string `json:"job_id"`
	State      State  `json:"state"`
	Seq        int64  `json:"seq,omitzero"`
	RecordHash string `json:"record_hash,omitzero"`
	// Reason says why it isn't delivered, and Path where it is kept.
	Reason string `json:"reason,omitzero"`
	Path   string `json:"path,omitzero"`
}

// Delivered reports whether the control plane has taken the attestation over.
func (o Outcome) Delivered() bool { return o.State == Sealed || o.State == Accepted }

// Deliver sends the spool, oldest first, and returns an outcome for each entry.
// The error is what stopped it early, such as an unreachable control plane; the
// outcomes are complete even then.
//
// The jobs named in own always get an outcome, even if another process delivered
// them first. A caller that names some leaves the rest of the spool to a process
// that is already sending it.
func (o *Outbox) Deliver(ctx context.Context, own ...string) ([]Outcome, error) {
	unlock, alone := o.home.TryLock("delivery")
	if alone {
		defer unlock()
	}
	d := delivery{Outbox: o}
	var queue []string
	if alone || len(own) == 0 {
		queue, d.stopped = o.Waiting()
	}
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
	return d.outcomes, d.stopped
}

// Waiting returns the ids of the jobs in the spool, oldest first.
func (o *Outbox) Waiting() ([]string, error) {
	files, err := os.ReadDir(o.home.Spool())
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
	signed  []byte
	debt    Debt
}

func (d *delivery) add(ctx context.Context, id string, mine bool) {
	outcome := Outcome{JobID: id, State: Spooled, Path: d.spoolFile(id)}
	if d.stopped != nil {
		outcome.Reason = d.stopped.Error()
		d.outcomes = append(d.outcomes, outcome)
		return
	}
	a, err := load(outcome.Path, id)
	if errors.Is(err, fs.ErrNotExist) { // another process has delivered it
		if !mine {
			return
		}
		a, err = d.firstSigned(id)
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
	d.batch, d.size = append(d.batch, entry{len(d.outcomes), signed, DebtOf(a)}), d.size+len(signed)+1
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
		if d.stopped = d.owe(batch, results); d.stopped != nil {
			d.hold(batch, Spooled, d.stopped)
			return
		}
		for i, e := range batch {
			d.settle(e, results[i])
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
		state := acknowledged(e.debt.JobID, results[i])
		if state == Sealed {
			e.debt.Seq, e.debt.RecordHash = results[i].Seq, results[i].RecordHash
		}
		if state != Spooled {
			debts = append(debts, e.debt)
		}
	}
	if err := d.Owe(debts...); err != nil {
		return fmt.Errorf("can't note the control plane's acknowledgement: %w", err)
	}
	return nil
}

func (d *delivery) hold(batch []entry, state State, why error) {
	for _, e := range batch {
		d.outcomes[e.outcome].State, d.outcomes[e.outcome].Reason = state, why.Error()
	}
}

func (d *delivery) settle(e entry, result wire.Result) {
	outcome := &d.outcomes[e.outcome]
	state := acknowledged(outcome.JobID, result)
	if state == Spooled {
		outcome.Reason = fmt.Sprintf("the answer (status %d) did not acknowledge this record", result.Status)
		if result.Problem != nil {
			outcome.Reason = cmp.Or(result.Problem.Detail, outcome.Reason)
			if result.Status >= 400 && !client.Transient(result.Status) {
				outcome.State = Refused
			}
		}
		return
	}
	*outcome = Outcome{JobID: outcome.JobID, State: state, Seq: result.Seq, RecordHash: result.RecordHash}
	// If any of this fails or a crash undoes it, the entry is sent again, which is harmless.
	ack, _ := json.Marshal(outcome)
	if d.keep(outcome.JobID, e.signed) == nil && os.WriteFile(d.jobFile(outcome.JobID, ackFile), ack, 0o600) == nil {
		_ = os.Remove(d.spoolFile(outcome.JobID))
	}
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
