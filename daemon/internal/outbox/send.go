package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxBatch is well under the API's limit, so that a batch is sealed within one request's time.
const maxBatch = 200

// firstBatch is for a sender with a [client.WaitLimit], to which a large batch's time would look like a hang.
// Each batch is twice the one before, whose answer has shown how long to wait.
const firstBatch = 8

// Flush is [Outbox.Send] for all jobs and verdicts in the spool, oldest first, and those named in own.
// A caller that names some leaves the rest to a process that is already sending them.
func (o *Outbox) Flush(ctx context.Context, to *Remote, own ...string) ([]Outcome, error) {
	unlock, alone := o.home.TryLock("delivery")
	if alone {
		defer unlock()
	}
	var queue []string
	var unread error
	if alone || len(own) == 0 {
		queue, unread = o.Waiting()
	}
	named, seen := map[string]bool{}, map[string]bool{}
	for _, id := range own {
		named[id] = true
	}
	s := sender{Outbox: o, to: to, most: maxBatch}
	if client.Limited(ctx) {
		s.most = firstBatch
	}
	for _, id := range append(queue, own...) {
		// One that is gone was sent by another process, and is news only to whoever named it.
		if !seen[id] && (named[id] || exists(o.spoolFile(id))) {
			s.add(ctx, id)
		}
		seen[id] = true
	}
	s.post(ctx, s.batch)
	return s.outcomes, cmp.Or(s.stopped, unread)
}

// Send posts one entry, even if another process has done so. The error is what
// stopped it, such as an unreachable control plane; the outcome is complete even
// then. A disk that can't be written stops nothing.
func (o *Outbox) Send(ctx context.Context, to *Remote, name string) (Outcome, error) {
	s := sender{Outbox: o, to: to, most: 1}
	s.add(ctx, name)
	s.post(ctx, s.batch)
	return s.outcomes[0], s.stopped
}

// SendUnstored is [Outbox.Send] for an attestation that the disk would not take.
func (o *Outbox) SendUnstored(ctx context.Context, to *Remote, a *record.Attestation) Outcome {
	s := sender{Outbox: o, to: to, outcomes: []Outcome{o.spooled(NameOf(a.Record))}}
	s.post(ctx, []entry{{0, a, a.Doc.Bytes()}})
	return s.outcomes[0]
}

// A sender holds one batch of attestations in memory at a time.
type sender struct {
	*Outbox
	to       *Remote
	outcomes []Outcome
	stopped  error
	batch    []entry
	size     int
	most     int // entries in the batch
}

type entry struct {
	outcome int // its index
	*record.Attestation
	signed []byte
}

func (o *Outbox) spooled(name string) Outcome {
	return Outcome{JobID: name, State: Spooled, Path: o.spoolFile(name)}
}

func (s *sender) add(ctx context.Context, name string) {
	outcome := s.spooled(name)
	if s.stopped != nil {
		outcome.Reason = s.stopped.Error()
	} else if a, err := s.read(name, &outcome); err != nil {
		outcome.State, outcome.Reason = Damaged, err.Error()
	} else {
		signed := a.Doc.Bytes()
		if len(s.batch) == s.most || s.size+len(signed)+1 > wire.MaxBody/2 {
			s.post(ctx, s.batch)
			s.batch, s.size, s.most = nil, 0, min(2*s.most, maxBatch)
		}
		s.batch = append(s.batch, entry{len(s.outcomes), a, signed})
		s.size += len(signed) + 1
	}
	s.outcomes = append(s.outcomes, outcome)
}

// read loads an entry, and replaces a damaged one with the copy in its job's folder.
func (s *sender) read(name string, outcome *Outcome) (*record.Attestation, error) {
	a, err := load(outcome.Path, name)
	if err == nil {
		return a, nil
	}
	if errors.Is(err, fs.ErrNotExist) && !exists(outcome.Path) {
		return s.Attestation(name)
	}
	kept, keptErr := load(s.jobFile(name, attestationFile), name)
	if keptErr != nil {
		return nil, err
	}
	outcome.Repaired = fmt.Sprintf("%v; the copy in the job's folder takes its place", err)
	_ = s.enqueue(name, kept.Doc.Bytes(), time.Now()) // if not now, then next time
	return kept, nil
}

func (s *sender) post(ctx context.Context, batch []entry) {
	if len(batch) == 0 {
		return
	}
	if s.stopped != nil {
		s.hold(batch, Spooled, s.stopped)
		return
	}
	lines := make([][]byte, len(batch))
	for i, e := range batch {
		lines[i] = e.signed
	}
	results, err := s.to.API.Post(ctx, lines)
	switch status := client.Status(err); {
	case err == nil:
		s.answered(ctx, batch, results)
	case status != http.StatusRequestEntityTooLarge && status != http.StatusBadRequest:
		s.stopped = err
		s.hold(batch, Spooled, err)
	case len(batch) == 1:
		s.hold(batch, Refused, err)
	default:
		// The body as a whole was turned away, perhaps by a proxy, for its size or for one line.
		s.post(ctx, batch[:len(batch)/2])
		s.post(ctx, batch[len(batch)/2:])
	}
}

func (s *sender) hold(batch []entry, state State, why error) {
	for _, e := range batch {
		s.outcomes[e.outcome].State, s.outcomes[e.outcome].Reason = state, why.Error()
	}
}

// answered lists what was acknowledged as unproven before any of it leaves the spool.
func (s *sender) answered(ctx context.Context, batch []entry, results []wire.Result) {
	var acks []Ack
	for i, e := range batch {
		state, ack := stateAfter(e.Record, results[i]), ackOf(e.Attestation, s.to.Now())
		if state == Sealed {
			ack.Seq, ack.RecordHash = results[i].Seq, results[i].RecordHash
		}
		if state != Spooled {
			acks = append(acks, ack)
		}
	}
	unlisted := s.awaitProof(s.to.Host, acks)

	for i, e := range batch {
		outcome, result := &s.outcomes[e.outcome], results[i]
		switch state := stateAfter(e.Record, result); {
		case state != Spooled:
			*outcome = Outcome{JobID: outcome.JobID, State: state, Seq: result.Seq, RecordHash: result.RecordHash, Repaired: outcome.Repaired}
			outcome.Unnoted = unlisted
			if unlisted == nil {
				outcome.Unnoted = s.release(e, *outcome)
			}
		case result.Problem == nil:
			outcome.Reason = fmt.Sprintf("the answer (status %d) did not acknowledge this record", result.Status)
		case unknownMember(result.Problem) != "":
			outcome.Reason = fmt.Sprintf("the control plane is older than this host, and doesn't know the record's member %s; "+
				"upgrade the control plane, then run `countersign sync`", unknownMember(result.Problem))
		default:
			outcome.Reason = cmp.Or(result.Problem.Detail, string(result.Problem.Code))
			if result.Status >= 400 && !client.Transient(result.Status) {
				outcome.State, outcome.Taken = Refused, result.Status == http.StatusConflict
			}
			if outcome.Taken && e.Record.JobID != "" && outcome.Repaired != superseded {
				s.reclaim(ctx, e)
			}
		}
	}
}

// unknownMember returns the member for which a record was refused, if that is the cause. This host has read
// the record whole, so the fault is the control plane's age, and the same bytes will be taken after an upgrade.
func unknownMember(p *wire.Problem) string {
	_, rest, _ := strings.Cut(p.Detail, "the member ")
	member, _, found := strings.Cut(rest, " is not part of the format")
	if !found || p.Code != wire.CodeMalformed {
		return ""
	}
	return member
}

// release takes an acknowledged entry out of the spool. If any of this fails or a
// crash undoes it, the entry is sent again, which is harmless.
func (s *sender) release(e entry, outcome Outcome) error {
	if id := NameOf(e.Record); isKept(id) {
		if err := s.keep(id, e.signed); err != nil {
			return err
		}
		text, _ := json.Marshal(outcome) // its strings came from JSON
		path, at := s.jobFile(id, ackFile), s.to.Now()
		if err := cmp.Or(os.WriteFile(path, text, 0o600), os.Chtimes(path, at, at)); err != nil {
			return err
		}
	}
	return s.Drop(NameOf(e.Record))
}

// Drop removes an entry from the spool. A job that is not acknowledged leaves by [Outbox.SetAside] instead.
func (o *Outbox) Drop(name string) error { return durable.UnlessAbsent(os.Remove(o.spoolFile(name))) }

// stateAfter accepts only an answer that names this very record.
func stateAfter(sent record.Record, r wire.Result) State {
	switch {
	case r.JobID != sent.JobID || r.RecordID != sent.RecordID || r.Problem != nil:
		return Spooled
	case r.Status == http.StatusAccepted:
		return Accepted
	case (r.Status == http.StatusCreated || r.Status == http.StatusOK) && r.Seq > 0 && canon.IsDigest(r.RecordHash):
		return Sealed
	}
	return Spooled
}
