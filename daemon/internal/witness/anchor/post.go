// Package anchor makes the org's chain a witness of this host's audit log: it
// posts the log's head, and holds a log to the heads that were sealed.
package anchor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/host/jobgate"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// ErrConflict reports that the chain holds another head at the log's present seq.
var ErrConflict = errors.New("the chain already holds another head at this line of the audit log, so the log was rewritten or replaced; run `countersign audit verify --anchored`")

// A Result is what [Post] did.
type Result struct {
	// Posted is set when the control plane took an anchor. RecordID is the last that it took.
	Posted   bool
	RecordID string
	// Wait, unless 0, is how long the rate limit holds back a head that has moved.
	Wait time.Duration
}

// Post anchors the audit log's head, with the gate's state and the policy hash,
// unless a delivered record or an anchor carries that head already. An anchor
// whose answer was lost is first sent again. Each that is acknowledged becomes
// a debt in box. It writes nothing to the log.
func Post(ctx context.Context, h state.Home, box *outbox.Outbox) (Result, error) {
	unlock, err := h.Lock(lockName)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	p := poster{h, box, loadState(h, box.Enrolment.ID)}
	var result Result
	if p.Pending != nil {
		if err := p.send(ctx, &result); err != nil {
			return result, err
		}
	}
	head, err := audit.Newest(h.Audit())
	if err != nil {
		return result, fmt.Errorf("can't read the audit log's head: %w", err)
	}
	switch {
	case head.Digest() == p.Head && p.Conflict:
		return result, ErrConflict
	case head.Seq == 0, head.Digest() == p.Head, p.carried(head):
		return result, nil
	}
	if result.Wait = p.spend(time.Now()); result.Wait > 0 {
		return result, nil
	}
	if err := p.sign(ctx, head); err != nil {
		return result, err
	}
	err = p.send(ctx, &result)
	return result, err
}

type poster struct {
	home state.Home
	box  *outbox.Outbox
	latest
}

// carried reports whether the head is a job's end, and in that job's delivered record.
func (p *poster) carried(head audit.Head) bool {
	last, err := audit.Last(p.home.Audit(), "", func(audit.Entry) bool { return true })
	if err != nil || last == nil || last.Action != jobgate.ActionEnd {
		return false
	}
	var job struct {
		ID string `json:"job_id"`
	}
	if json.Unmarshal(last.Detail, &job) != nil || !record.ValidID(job.ID) || outbox.IsSpooled(p.home, job.ID) {
		return false
	}
	a, err := p.box.Attestation(job.ID)
	return err == nil && record.Is(a.Record.Execution.DaemonID, p.DaemonID) && record.Is(a.Record.Execution.Host.AuditHead, head.Digest())
}

// sign puts the anchor on disk before anything is sent, so that a retry has the same bytes.
func (p *poster) sign(ctx context.Context, head audit.Head) error {
	e := p.box.Enrolment
	key, err := p.home.SigningKey(e)
	if err != nil {
		return err
	}
	checked := integrity.Check(ctx, p.home, integrity.Options{})
	if err := ctx.Err(); err != nil { // a check that was stopped is no failed gate
		return err
	}
	_, policy := integrity.Policy(checked.Files, integrity.RootsOf(p.home, ""))
	host := record.Host{
		Integrity: record.Known(checked.State), PolicyHash: record.Known(policy),
		AuditSeq: record.Known(head.Seq), AuditHead: record.Known(head.Digest()),
	}
	if p.Pending, err = record.AttestAnchor(e.OrgID, e.Identity(), host, key); err != nil {
		return err
	}
	p.Seq, p.Head, p.Conflict = head.Seq, head.Digest(), false
	return p.save(p.home)
}

// send posts the pending anchor, and notes in result if it was taken.
func (p *poster) send(ctx context.Context, result *Result) error {
	pending, err := record.ParseAttestation(p.Pending)
	if err != nil { // damaged on disk, so the head is signed afresh
		p.Pending, p.Head = nil, ""
		return p.save(p.home)
	}
	results, err := p.box.Client.Post(ctx, [][]byte{p.Pending})
	if err != nil {
		return err
	}
	answer, id := results[0], pending.Record.RecordID
	switch status := answer.Status; {
	case answer.Problem == nil && answer.RecordID == id && status >= http.StatusOK && status <= http.StatusAccepted:
		// The debt goes to disk before the anchor leaves it, so no crash loses both.
		if err := p.box.Owe(p.box.DebtOf(pending)); err != nil {
			return fmt.Errorf("can't note the control plane's acknowledgement: %w", err)
		}
		result.Posted, result.RecordID = true, id
	case answer.Problem == nil:
		return fmt.Errorf("the answer (status %d) did not acknowledge anchor %s; the next sync sends it again", status, id)
	case client.Transient(status):
		return answer.Problem
	case status != http.StatusConflict:
		p.Head = "" // these bytes will never do, so the head is signed afresh
		if record.Is(pending.Record.Execution.DaemonPubkey, p.box.Enrolment.PublicKey) {
			err = answer.Problem // under a key that was since replaced, a refusal is expected
		}
	default:
		if p.Conflict, err = p.differs(ctx, id); err != nil {
			return err
		} else if p.Conflict {
			err = ErrConflict
		}
	}
	p.Pending = nil
	return errors.Join(err, p.save(p.home))
}

// differs tells another head from the same head anchored under another state of the gate.
func (p *poster) differs(ctx context.Context, id string) (bool, error) {
	for stored, err := range p.box.Client.List(ctx, client.Filter{Host: p.DaemonID}) {
		if err != nil {
			return false, err
		}
		var a record.Anchor
		if json.Unmarshal(stored, &a) == nil && a.RecordID == id {
			return !record.Is(a.Execution.Host.AuditHead, p.Head), nil
		}
	}
	return false, fmt.Errorf("the control plane holds another anchor %s and doesn't list it yet; sync again in a moment", id)
}
