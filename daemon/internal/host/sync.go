package host

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/witness"
)

// A SyncRequest says what to do besides sending and checking.
type SyncRequest struct {
	// Jobs are sent again or else, with Refile, recorded under new ids or, with SetAside, given up.
	Jobs             []string
	Refile, SetAside bool
	// AcceptFork ends an alarm, by taking the chain as it is now.
	AcceptFork bool
	// SaveCheckpoint, unless empty, is a file for the checkpoint that the host holds afterwards.
	SaveCheckpoint string
}

// A SyncResult is what [Host.Sync] did.
type SyncResult struct {
	outbox.Tally `json:",inline"`
	Jobs         []outbox.Outcome    `json:"jobs"`
	Witness      Witnessed           `json:"witness"`
	Accepted     *witness.Acceptance `json:"accepted,omitzero"`
	// Refiled gives the new id of each job that was refiled.
	Refiled map[string]string `json:"refiled,omitzero"`
}

// Sync sends the spool, anchors the audit log and checks the control plane.
// The result is nil if it did not get as far as sending.
func (h *Host) Sync(ctx context.Context, req SyncRequest) (result *SyncResult, err error) {
	defer h.holdKey()()
	self, err := h.resume(ctx)
	if err != nil {
		return nil, err
	}
	if req.SaveCheckpoint != "" {
		defer func() { err = errors.Join(err, h.saveCheckpoint(self.remote.Host.OrgID, req.SaveCheckpoint)) }()
	}
	h.Recover()
	result = &SyncResult{}
	result.Refiled, err = h.handleJobs(ctx, self, req)
	if err == nil && req.AcceptFork {
		result.Accepted, err = h.acceptFork(ctx)
	}
	if err != nil {
		return nil, err
	}

	outcomes, stopped := h.outbox().Flush(ctx, self.remote)
	h.noteOutcomes(outcomes)
	result.Tally, result.Jobs = outbox.TallyOf(outcomes), outcomes
	switch {
	case result.Spooled > 0 || result.Stuck > 0 && self.remote.Host.Ephemeral:
		err = unsent(outcomes, stopped)
	case stopped != nil:
		err = stopped
	case result.Unnoted != nil:
		err = unnoted(result.Unnoted)
	}

	var checkErr error
	if isReachable(stopped) {
		result.Witness, checkErr = h.witness(ctx, self.remote)
		if checkErr == nil {
			checkErr = h.learnLimits(ctx, self.remote)
		}
	} else {
		checkErr = h.Alarm()
		result.Witness = witnessedOf(witness.Report{}, errors.Join(checkErr, stopped))
	}
	if (stopped != nil || result.Unnoted != nil) && !witness.Failed(checkErr) { // the same cause
		return result, err
	}
	return result, errors.Join(err, checkErr)
}

// handleJobs deals with the jobs that the request names, and returns the new ids of those that it refiled.
func (h *Host) handleJobs(ctx context.Context, self enrolled, req SyncRequest) (refiled map[string]string, err error) {
	box := h.outbox()
	switch {
	case req.SetAside:
		dir, err := box.GiveUp(ctx, self.remote, req.Jobs)
		if err != nil {
			return nil, err
		}
		h.Notef("moved %s to %s", escape.Count(len(req.Jobs), "record"), dir)
		return nil, h.logAdmin("job.set-aside", map[string]any{"jobs": req.Jobs, "folder": dir}, nil)
	case req.Refile:
		refiled = map[string]string{}
		for _, id := range req.Jobs {
			refiled[id], err = box.Refile(ctx, self.remote, self.signer.Key, id)
			if err != nil {
				return nil, err
			}
			h.Notef("job %s is now job %s, with the same facts and no idempotency key", id, refiled[id])
			if err := h.logAdmin("job.refile", map[string]any{"job_id": id, "to": refiled[id]}, nil); err != nil {
				return nil, err
			}
		}
	default:
		for _, id := range req.Jobs {
			err = errors.Join(err, box.Resend(id))
		}
	}
	return refiled, err
}

func (h *Host) acceptFork(ctx context.Context) (*witness.Acceptance, error) {
	done, err := witness.Accept(ctx, h.Home)
	if err != nil {
		return nil, err
	}
	if done.Alarm == nil {
		h.Notef("the control plane passes this host's check, so there is nothing to accept")
		return nil, nil
	}
	if done.Alarm.Kind.OfHost() {
		h.Notef("took what was signed as this host for its own; if anybody else has the key, an admin must still revoke the host")
	}
	h.Notef("accepted the chain as it is now (%s), and spooled %s again; the evidence stays in %s",
		done.Alarm.Kind, escape.Count(len(done.Resent), "record"), done.Alarm.Evidence)
	if len(done.SetAside) > 0 {
		h.Notef("moved %s of this host's earlier identity to %s; `countersign attest FILE` signs one again under the new key",
			escape.Count(len(done.SetAside), "record"), done.Folder)
	}
	if len(done.Unreadable) > 0 {
		h.Notef("these jobs can't be checked or posted again, since their attestations are damaged or gone: %s",
			strings.Join(done.Unreadable, ", "))
	}
	return &done, nil
}

func (h *Host) saveCheckpoint(org, path string) error {
	seen, err := witness.Read(h.Home, org)
	if err == nil && seen.Held == nil {
		err = errors.New("this host holds no checkpoint")
	}
	if err == nil {
		err = durable.WriteFile(path, []byte(seen.Note))
	}
	if err != nil {
		return fmt.Errorf("--save-checkpoint: %w", err)
	}
	return nil
}
