package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A SealedVerdict is what became of a verdict's record.
type SealedVerdict struct {
	RecordID string       `json:"record_id"`
	State    outbox.State `json:"state"`
	Seq      int64        `json:"seq,omitzero"`
}

// NotAGate says why a CI job is no host of a verdict's fleets. It may only have been meant to read.
type NotAGate struct{ why any }

func (e NotAGate) Error() string { return fmt.Sprint("the verdict is not sealed: ", e.why) }

// SealVerdict signs and sends a verdict if this host is of its org and of one of its fleets.
// Otherwise it returns nil, and in a CI job [NotAGate].
// There is no error while the record is safe in the spool and will go later.
func (h *Host) SealVerdict(ctx context.Context, v record.Verdict) (*SealedVerdict, error) {
	fleets := v.Gate.Fleets.Or(nil)
	counts := func(e *state.Enrolment) bool { return e.OrgID == v.OrgID && slices.Contains(fleets, e.FleetID) }
	// A CI job that was meant to seal must not fail to do so unseen. At a person's desk it is no news.
	unsealed := func(why any) (*SealedVerdict, error) {
		if h.CI.OnRunner || h.enrolsItself() {
			return nil, NotAGate{why}
		}
		return nil, nil
	}
	const outside = "this host is not of a fleet in the base's gate.fleets"
	switch e, err := h.Home.Enrolment(); {
	case len(fleets) == 0:
		return nil, nil
	case h.Home.Dir == "":
		return unsealed("there is no KOLO_HOME in which to keep a key")
	case errors.Is(err, state.ErrNotEnrolled) && !h.enrolsItself():
		return unsealed(h.CI.explain(err))
	case err == nil && !e.OfAnotherJob() && !counts(e):
		return unsealed(outside)
	}

	defer h.holdKey()()
	self, err := h.ready(ctx)
	switch {
	case client.HasCode(err, wire.CodeForbidden), errors.Is(err, errAnotherJob) && !h.enrolsItself(): // the job may only read
		return unsealed(err)
	case err != nil:
		return nil, fmt.Errorf("can't seal the verdict: %w", err)
	case !counts(self.remote.Host):
		return unsealed(outside)
	}
	if err := attest.CheckRepo(self.signer.Repos, v.Repo.Or("")); err != nil {
		return nil, fmt.Errorf("can't seal the verdict: %w", err)
	}
	return h.sendVerdict(ctx, self, v)
}

func (h *Host) sendVerdict(ctx context.Context, self enrolled, v record.Verdict) (*SealedVerdict, error) {
	signed, err := self.signer.SignVerdict(v)
	if err != nil {
		return nil, fmt.Errorf("can't sign the verdict: %w", err)
	}
	name := outbox.NameOf(signed.Record)
	if _, err := h.outbox().Adopt(name, signed.Bytes); err != nil {
		return nil, fmt.Errorf("can't seal the verdict: %w", err)
	}
	outcomes, err := h.send(ctx, self.remote, name)
	if err == nil && outcomes[0].Stuck() {
		err = unsent(outcomes, nil)
	}
	return &SealedVerdict{signed.Record.RecordID, outcomes[0].State, outcomes[0].Seq}, err
}
