package host

import (
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/witness"
)

// VerifyAudit walks the host's whole log, and holds it to the heads that the host has signed.
func (h *Host) VerifyAudit() (audit.Report, error) {
	signed, err := witness.SignedHeads(h.Home)
	if err != nil {
		return audit.Report{}, err
	}
	return audit.Verify(h.Home.Audit(), audit.Options{Signed: signed})
}

// AcknowledgeAudit accepts the breaks that [Host.VerifyAudit] finds, and returns them.
func (h *Host) AcknowledgeAudit(reason string) ([]audit.Break, error) {
	signed, err := witness.SignedHeads(h.Home)
	if err != nil {
		return nil, err
	}
	report, err := audit.Verify(h.Home.Audit(), audit.Options{Signed: signed})
	if err == nil && report.LostHead != nil {
		err = witness.RememberHead(h.Home, *report.LostHead)
	}
	if err != nil {
		return nil, err
	}
	return h.AuditLog().Acknowledge(audit.ByOperator("", "", nil), reason, signed...)
}
