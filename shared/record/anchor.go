package record

import (
	"crypto/ed25519"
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
	a := Anchor{Header: Header{Ver: VerAnchor, RecordID: AnchorID(id.DaemonID.String(), host.AuditSeq.Or(0)), OrgID: org}}
	a.Execution.Identity, a.Execution.Host = id, host
	a.Execution.DaemonPubkey = Known(publicOf(key))
	if err := a.Validate(); err != nil {
		return nil, err
	}
	return sign(a, key)
}

// Validate returns the first way in which a breaks the format.
func (a *Anchor) Validate() error {
	var c checker
	id, host := a.Execution.Identity, a.Execution.Host
	c.require(ValidID(a.OrgID), "org_id", "be "+IDRule)
	c.identity(id)
	c.host(host)
	c.require(host.AuditSeq.Or(0) > 0 && host.AuditHead.IsKnown(), "an anchor's execution.host", "have audit_seq and audit_head")
	c.require(a.RecordID == AnchorID(id.DaemonID.String(), host.AuditSeq.Or(0)), "an anchor's record_id", "be anc_<daemon_id>_<audit_seq>")
	return c.err
}

// record returns the anchor as a record of no job.
func (a *Anchor) record() Record {
	return Record{Header: a.Header, Execution: Execution{Identity: a.Execution.Identity, Host: a.Execution.Host}}
}
