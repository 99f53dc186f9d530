package wire

import (
	"time"

	"github.com/countersign/countersign/shared/record"
)

// MaxHostStatuses is the most hosts in one page of [HostStatuses].
const MaxHostStatuses = 100

// HostStatuses answers GET /api/v1/host-status. Next, unless null, is the "after" that continues it, even if the page is empty.
type HostStatuses struct {
	Coverage
	Hosts []HostStatus `json:"hosts"`
	Next  *string      `json:"next"`
}

// A HostStatus is a host as it is enrolled now, and what the chain says of it.
type HostStatus struct {
	Host Daemon `json:"host"`
	HostHistory
}

// A HostHistory is what the chain says of a host.
type HostHistory struct {
	Enrolled *HostLink `json:"enrolled,omitzero"`
	// Revoked is its own newest revocation, and InviteRevoked that of the invite with which it last enrolled.
	Revoked       *HostLink `json:"revoked,omitzero"`
	InviteRevoked *HostLink `json:"invite_revoked,omitzero"`
	// Doubts are the revocations that put some of its records in doubt, those of its earlier invites too.
	Doubts []HostDoubt `json:"doubts,omitempty"`

	Jobs int64 `json:"jobs"`
	// LastSeen is the newest record that it signed, of any kind, and LastCheck the newest job or anchor.
	LastSeen  *HostRecord `json:"last_seen,omitzero"`
	LastJob   *HostRecord `json:"last_job,omitzero"`
	LastCheck *HostRecord `json:"last_check,omitzero"`
	// Failures are the failed integrity checks that stand. MoreFailures says that others didn't fit, and so can't be cleared.
	Failures     []HostRecord `json:"failures"`
	MoreFailures bool         `json:"more_failures,omitzero"`
	// Cleared is the last failure of a job's to be cleared. The pass may have been in another clone, which records don't tell apart.
	Cleared *ClearedFailure `json:"cleared,omitzero"`
}

// A ClearedFailure is a failed integrity check, and the later one that passed.
type ClearedFailure struct {
	Failure HostRecord `json:"failure"`
	By      HostRecord `json:"by"`
}

// Failing reports whether a failed integrity check stands.
func (h *HostHistory) Failing() bool { return len(h.Failures) > 0 || h.MoreFailures }

// A HostDoubt counts the records of a host that the revocation at Seq puts in doubt. The host's own revocation has no InviteID.
type HostDoubt struct {
	Seq      int64  `json:"seq"`
	InviteID string `json:"invite_id,omitzero"`
	Records  int64  `json:"records"`
}

// A HostLink is a part of an admin link about a host or its invite. Only an enrolment has the members after Revocation.
type HostLink struct {
	Seq        int64                          `json:"seq"`
	By         record.Actor                   `json:"by"`
	Migrated   bool                           `json:"migrated,omitzero"`
	Revocation record.Fact[record.Revocation] `json:"revocation,omitzero"`

	InviteID    string                       `json:"invite_id,omitzero"`
	Reusable    bool                         `json:"reusable,omitzero"`
	OlderInvite bool                         `json:"older_invite,omitzero"`
	InvitedBy   record.Fact[record.Actor]    `json:"invited_by,omitzero"`
	Workflow    record.Fact[record.Workflow] `json:"workflow,omitzero"`
}

// A HostRecord is a part of a record that a host signed. An anchor and a verdict have no job, and an anchor no repository.
type HostRecord struct {
	Seq        int64     `json:"seq"`
	SealedAt   time.Time `json:"sealed_at"`
	JobID      string    `json:"job_id,omitzero"`
	Repo       string    `json:"repo,omitzero"`
	ObservedBy string    `json:"observed_by,omitzero"`
	Integrity  string    `json:"integrity,omitzero"`
	AuditSeq   int64     `json:"audit_seq,omitzero"`
}
