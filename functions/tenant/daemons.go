package tenant

import (
	"cmp"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A storedDaemon's RevokedAt and Revocation are those of its own revocation, and not its invite's.
type storedDaemon struct {
	wire.Daemon
	TokenHash string `json:"token_hash"`
	// Job is set for a CI job that enrolled by its identity.
	Job storedJob `json:"job,omitzero"`
	// Link is its newest enrolment or key change.
	Link           string                    `json:"link,omitzero"`
	Enrolments     int                       `json:"enrolments,omitzero"`
	InvitedBy      record.Fact[record.Actor] `json:"invited_by,omitzero"`
	EarlierInvites []string                  `json:"earlier_invites,omitempty"`
	// UninvitedAt is when its one-time invite was revoked, which its grant must say.
	UninvitedAt time.Time `json:"uninvited_at,omitzero"`
	// RevokedBy is the link of its Revocation, and Replaces those of its invites' that came before that.
	RevokedBy string   `json:"revocation_link,omitzero"`
	Replaces  []string `json:"replaces,omitempty"`
}

// saveDaemon writes a daemon, its token's grant and its place in the list, which must never disagree.
func saveDaemon(daemon row[storedDaemon]) []table.Write {
	d := daemon.value
	grant := Grant{Org: d.OrgID, Scope: wire.ScopeAttest, RevokedAt: cmp.Or(d.RevokedAt, d.UninvitedAt), Daemon: d.Daemon, Link: d.Link}
	grant.TrustID = d.Job.TrustID
	grant.Daemon.EarlierKeys = nil // every request reads the grant
	return []table.Write{daemon.save(), put(grantKey(d.TokenHash), grant, table.Condition{}), enlist(d.Daemon)}
}

// admitting returns the action that enrols a host or changes its key. The host's records will be sealed after its link.
func admitting(name string, daemon row[storedDaemon], writes ...table.Write) action {
	link := hostLink(name, daemon.value)
	link.RecordID = newLinkID()
	daemon.value.Link = link.RecordID
	return action{link, append(writes, saveDaemon(daemon)...)}
}
