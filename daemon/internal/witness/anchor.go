package witness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// anchorIDs is how the record_id of every anchor starts.
const anchorIDs = "anc_"

// ErrAnchorConflict reports that the chain holds another head at the log's present seq.
var ErrAnchorConflict = errors.New("the chain already holds another head at this line of the audit log, " +
	"so the log was rewritten or replaced")

// Anchored is what [Anchor] did.
type Anchored struct {
	// RecordID, unless empty, is the last anchor that the control plane took.
	RecordID string
	// Wait, unless 0, is how long the rate limit holds back a head that has moved.
	Wait time.Duration
}

// Anchor seals the audit log's head in the chain, with the gate's state and the policy hash,
// unless an acknowledged job or an anchor carries that head already. An anchor whose answer
// was lost is first sent again. It writes nothing to the log.
func Anchor(ctx context.Context, h state.Home, to *outbox.Remote) (Anchored, error) {
	unlock, err := h.Lock(anchorLock)
	if err != nil {
		return Anchored{}, err
	}
	defer unlock()
	a := anchorer{home: h, box: outbox.Open(h), remote: to}
	a.last, err = loadLastAnchor(h, to.Host.ID)
	if err == nil {
		err = a.run(ctx)
	}
	return a.result, err
}

type anchorer struct {
	home   state.Home
	box    *outbox.Outbox
	remote *outbox.Remote
	last   lastAnchor
	result Anchored
}

func (a *anchorer) run(ctx context.Context) error {
	if err := a.sendWaiting(ctx); err != nil {
		return err
	}
	head, err := audit.Newest(a.home.Audit())
	if err != nil {
		return fmt.Errorf("can't read the audit log's head: %w", err)
	}
	switch {
	case head.Digest() == a.last.Head && a.last.Conflict:
		return ErrAnchorConflict
	case head.Seq == 0, head.Digest() == a.last.Head, a.jobCarries(head):
		return nil
	}
	a.result.Wait = a.last.spend(time.Now())
	if a.result.Wait > 0 {
		return nil
	}
	if err := a.spool(ctx, head); err != nil {
		return err
	}
	return a.sendWaiting(ctx)
}

// jobCarries reports whether the log's last line is about a job whose acknowledged record names that line.
func (a *anchorer) jobCarries(head audit.Head) bool {
	last, err := audit.Last(a.home.Audit(), "", func(audit.Entry) bool { return true })
	var job struct {
		ID string `json:"job_id"`
	}
	if err != nil || last == nil || json.Unmarshal(last.Detail, &job) != nil || !record.ValidID(job.ID) || a.box.IsSpooled(job.ID) {
		return false
	}
	signed, err := a.box.Attestation(job.ID)
	if err != nil {
		return false
	}
	run := signed.Record.Execution
	return record.Is(run.DaemonID, a.remote.Host.ID) && record.Is(run.Host.AuditHead, head.Digest())
}

func (a *anchorer) spool(ctx context.Context, head audit.Head) error {
	e := a.remote.Host
	key, err := a.home.SigningKey(e)
	if err != nil {
		return err
	}
	checked := integrity.Check(ctx, a.home, integrity.Options{Dirs: []string{integrity.NoRepo}})
	if err := ctx.Err(); err != nil { // a check that was stopped is no failed gate
		return err
	}
	_, policy := integrity.Policy(checked.Files, integrity.RootsOf(a.home, ""))
	signed, err := record.AttestAnchor(e.OrgID, e.Identity(), record.Host{
		Integrity: record.Known(checked.State), PolicyHash: record.Known(policy),
		AuditSeq: record.Known(head.Seq), AuditHead: record.Known(head.Digest()),
	}, key)
	if err != nil {
		return err
	}
	a.last.Seq, a.last.Head, a.last.Conflict = head.Seq, head.Digest(), false
	if err := a.last.spool(a.home, signed); err != nil {
		return err
	}
	return a.last.save(a.home)
}

// sendWaiting empties the spool of anchors. Unlike a job, one that is refused for good is dropped: a head can be signed again.
func (a *anchorer) sendWaiting(ctx context.Context) error {
	names, err := a.box.WaitingRecords(anchorIDs)
	for _, name := range names {
		signed, _ := a.box.Attestation(name) // a damaged one is an outcome
		if err := a.note(signed); err != nil {
			return fmt.Errorf("can't note the anchor before it is sent: %w", err)
		}
		outcome, err := a.box.Send(ctx, a.remote, name)
		switch {
		case err != nil:
			return err
		case outcome.Unnoted != nil:
			return fmt.Errorf("can't note the control plane's acknowledgement: %w", outcome.Unnoted)
		case outcome.Acknowledged() && signed != nil:
			a.result.RecordID = signed.Record.RecordID
		case outcome.Stuck():
			if err := a.drop(ctx, outcome, signed); err != nil {
				return err
			}
		default:
			return fmt.Errorf("the audit log is not anchored yet, so the next sync tries again: %s", outcome.Reason)
		}
	}
	return err
}

// note comes before an anchor is sent, so that the host knows it for its own whatever becomes of the answer.
func (a *anchorer) note(signed *record.Attestation) error {
	if signed == nil {
		return nil
	}
	notes, hash, host := signedAnchors(a.home, a.remote.Host.OrgID), record.ExecHash(signed.Doc), signed.Record.Execution.Host
	if noted, err := notes.recently(hash); noted || err != nil {
		return err
	}
	return notes.add(anchorNote{audit.SignedHead{Seq: host.AuditSeq.Or(0), Digest: host.AuditHead.String(), At: time.Now().UTC()}, hash})
}

// drop returns why an anchor was refused, unless that is to be expected.
func (a *anchorer) drop(ctx context.Context, outcome outbox.Outcome, signed *record.Attestation) (refusal error) {
	switch {
	case signed == nil || !record.Is(signed.Record.Execution.DaemonID, a.remote.Host.ID):
		a.last.Head = "" // so the head is signed afresh
	case outcome.Taken:
		conflict, err := a.chainDiffers(ctx, signed.Record)
		if err != nil {
			return err
		}
		a.last.Conflict = conflict
		if conflict {
			refusal = ErrAnchorConflict
		}
	default:
		a.last.Head = ""
		if record.Is(signed.Record.Execution.DaemonPubkey, a.remote.Host.PublicKey) { // and not a key that was since replaced
			refusal = errors.New(outcome.Reason)
		}
	}
	if err := a.last.save(a.home); err != nil {
		return errors.Join(refusal, err)
	}
	return errors.Join(refusal, a.box.Drop(outcome.JobID))
}

// chainDiffers tells another head from the same head anchored under another state of the gate.
func (a *anchorer) chainDiffers(ctx context.Context, ours record.Record) (bool, error) {
	for stored, err := range a.remote.API.List(ctx, client.Filter{Host: a.remote.Host.ID}) {
		if err != nil {
			return false, err
		}
		var sealed record.Anchor
		if json.Unmarshal(stored, &sealed) == nil && sealed.RecordID == ours.RecordID {
			return sealed.Execution.Host.AuditHead != ours.Execution.Host.AuditHead, nil
		}
	}
	return false, fmt.Errorf("the control plane holds another anchor %s and doesn't list it yet; sync again in a moment", ours.RecordID)
}
