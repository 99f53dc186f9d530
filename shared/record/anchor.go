package record

import (
	"crypto/ed25519"
	"errors"
	"fmt"
)

// An Anchor puts a host's audit head and policy into the chain between jobs.
type Anchor struct {
	Header
	Execution struct {
		Identity
		Host Host `json:"host"`
	} `json:"execution"`
}

// AnchorID returns the record_id of a host's anchor at a line of its audit log.
func AnchorID(daemonID string, auditSeq int64) string {
	return fmt.Sprintf("anc_%s_%d", daemonID, auditSeq)
}

// AttestAnchor is [Attest] for an anchor.
func AttestAnchor(org string, id Identity, host Host, key ed25519.PrivateKey) ([]byte, error) {
	a := Anchor{Header: Header{Ver: VerAnchor, OrgID: org}}
	a.Execution.Identity, a.Execution.Host = id, host
	a.Execution.DaemonPubkey = Known(publicOf(key))
	a.RecordID = a.id()
	if err := a.Validate(); err != nil {
		return nil, err
	}
	return sign(a, key)
}

// Validate returns the first way in which a breaks the format.
func (a *Anchor) Validate() error { return KindOf(VerAnchor).validate(a) }

func (a *Anchor) id() string {
	return AnchorID(a.Execution.DaemonID.String(), a.Execution.Host.AuditSeq.Or(0))
}

func (a *Anchor) check() error {
	if host := a.Execution.Host; host.AuditSeq.Or(0) <= 0 || !host.AuditHead.IsKnown() {
		return errors.New("an anchor's execution.host must have audit_seq and audit_head")
	}
	return nil
}

// record returns the anchor as a record of no job.
func (a *Anchor) record() Record {
	return Record{Header: a.Header, Execution: Execution{Identity: a.Execution.Identity, Host: a.Execution.Host}}
}
