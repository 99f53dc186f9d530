package host

import (
	"context"
	"path/filepath"

	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// Recover spools the record of each job whose `run` died, and of each turn that has ended or lost its agent.
// A failure is only noted: what failed stays, and must not hold up other jobs. The caller holds the key.
func (h *Host) Recover() {
	h.recoverJobs()
	if _, err := h.spoolTurns(context.Background()); err != nil {
		h.Notef("%v", err)
	}
}

func (h *Host) recoverJobs() {
	err := h.journal().Recover(func(id string, attestation []byte) error {
		sandbox.RescueGit(context.Background(), filepath.Join(h.Home.Running(), id), h.Notef)
		adopted, err := h.outbox().Adopt(id, attestation)
		if adopted {
			h.Notef("job %s was abandoned when its `countersign run` died; recording it as interrupted", id)
			if err := h.logRecovered(attestation); err != nil {
				h.Notef("can't log the end of job %s: %v", id, err)
			}
		}
		return err
	})
	if err != nil {
		h.Notef("%v", err)
	}
}

func (h *Host) logRecovered(attestation []byte) error {
	a, err := record.ParseAttestation(attestation)
	if err != nil {
		return err
	}
	d := ending(a.Record)
	d.Recovered = true
	_, err = h.AuditLog().Append(d.event(actionEnd))
	return err
}
