package record

import (
	"errors"
	"fmt"
)

// Values of an admin link's "action".
const (
	TokenCreated   = "token.create"
	TokenRevoked   = "token.revoke"
	InviteCreated  = "invite.create"
	InviteRevoked  = "invite.revoke"
	HostEnrolled   = "host.enrol"
	HostRekeyed    = "host.rekey"
	HostRevoked    = "host.revoke"
	TrustCreated   = "trust.create"
	TrustRevoked   = "trust.revoke"
	WebhookCreated = "webhook.create"
	WebhookRevoked = "webhook.revoke"
	KeyRotated     = "key.rotate"
	// Between these two lie the links of all that an org had before its chain held any.
	MigrationBegun = "migration.begin"
	MigrationEnded = "migration.end"
)

// An Admin says that somebody changed who may act for an org. It never holds a secret.
type Admin struct {
	Header
	Action string `json:"action" is:"text,max=word"`
	By     Actor  `json:"by"`
	// At is when it was done. For a migrated link that is before it was sealed.
	At Text `json:"at" is:"time"`
	// Migrated is set for what was done before the chain held such links.
	Migrated Fact[bool] `json:"migrated,omitzero"`

	// Its subject is one of these, as it stood after the action.
	Token      Fact[Token]       `json:"token,omitzero"`
	Invite     Fact[Invite]      `json:"invite,omitzero"`
	Host       Fact[Enrolment]   `json:"host,omitzero"`
	Trust      Fact[TrustRule]   `json:"trust,omitzero"`
	SigningKey Fact[KeyRotation] `json:"signing_key,omitzero"`

	// Revocation says what the revocation of a host or an invite puts in doubt.
	Revocation Fact[Revocation] `json:"revocation,omitzero"`
}

// Values of an actor's "kind".
const (
	ByToken     = "token"
	ByInvite    = "invite" // whoever held it
	ByHost      = "host"
	ByWorkflow  = "workflow" // a CI job, under the trust rule with that id
	ByOperator  = "operator"
	ByMigration = "migration"
)

// An Actor is who did something.
type Actor struct {
	Kind string `json:"kind" is:"text,max=word"`
	ID   Text   `json:"id,omitzero" is:"id"`
	// Name is the token's or the host's, as its maker chose it.
	Name Text `json:"name,omitzero" is:"text,max=name"`
}

// A Token is a read or admin token.
type Token struct {
	ID        string         `json:"id" is:"id"`
	Scope     Text           `json:"scope" is:"text,max=word"`
	Name      Text           `json:"name,omitzero" is:"text,max=name"`
	Repos     Fact[[]string] `json:"repos,omitzero" is:"repo,max=name,items=repos"`
	ExpiresAt Text           `json:"expires_at,omitzero" is:"time"`
}

// Terms are what an invite or a trust rule fixes for each host that it lets in.
type Terms struct {
	Mode    Text `json:"mode" is:"oneof=managed|byoc"`
	FleetID Text `json:"fleet_id" is:"enrolled,max=name"`
	Owner   Text `json:"owner,omitzero" is:"enrolled,max=name"`
	// Repos, if given, are the only repositories of which it may attest.
	Repos Fact[[]string] `json:"repos,omitzero" is:"repo,max=name,items=repos"`
	// Reusable is set where one secret lets in any number of hosts.
	Reusable  Fact[bool] `json:"reusable,omitzero"`
	ExpiresAt Text       `json:"expires_at,omitzero" is:"time"`
}

// An Invite lets a host enrol.
type Invite struct {
	ID string `json:"id" is:"id"`
	Terms
}

// An Enrolment is a host, and how it got in.
type Enrolment struct {
	DaemonID string `json:"daemon_id" is:"id"`
	Name     Text   `json:"name,omitzero" is:"text,max=name"`
	// PublicKey is in standard base64. EarlierKeys are those that it has replaced, oldest first.
	PublicKey   string         `json:"public_key" is:"enrolled"`
	EarlierKeys Fact[[]string] `json:"earlier_keys,omitzero" is:"enrolled,items=256"`
	Terms
	// InviteID let it in, and InvitedBy made that invite.
	InviteID  Text        `json:"invite_id,omitzero" is:"id"`
	InvitedBy Fact[Actor] `json:"invited_by,omitzero"`
	// OlderInvite is set if that invite was made before the org's migration.
	OlderInvite Fact[bool] `json:"older_invite,omitzero"`
	// Workflow is set for a CI job that enrolled by its identity, with no invite.
	Workflow Fact[Workflow] `json:"workflow,omitzero"`
}

// A Workflow is a CI job, as its issuer described it.
type Workflow struct {
	TrustID     string `json:"trust_id" is:"id"`
	Issuer      Text   `json:"issuer" is:"text,max=name"`
	Repo        Text   `json:"repo" is:"repo,max=name"`
	RepoID      Count  `json:"repo_id"`
	WorkflowRef Text   `json:"job_workflow_ref" is:"text,max=name"`
	Ref         Text   `json:"ref" is:"text,max=name"`
	Actor       Text   `json:"actor" is:"text,max=name"`
}

// A TrustRule lets a repository's CI jobs read its records and, if it names a workflow, lets that one's jobs enrol.
type TrustRule struct {
	ID       string `json:"id" is:"id"`
	Repo     Text   `json:"repo" is:"repo,max=name"`
	RepoID   Count  `json:"repo_id"`
	FleetID  Text   `json:"fleet_id,omitzero" is:"enrolled,max=name"`
	Workflow Text   `json:"workflow,omitzero" is:"text,max=name"`
}

// A KeyRotation is the statement by which one signing key names the next: a [keyset.Rotation].
type KeyRotation struct {
	Old       string `json:"old" is:"enrolled"`
	New       string `json:"new" is:"enrolled"`
	SignedAt  string `json:"signed_at" is:"time"`
	Signature string `json:"sig" is:"enrolled"`
}

// A Revocation has an extent. The zero one puts all of a host's records in doubt.
type Revocation struct {
	// Retired puts none in doubt.
	Retired Fact[bool] `json:"retired"`
	// FromSeq is the first that may be in doubt.
	FromSeq Count `json:"from_seq,omitzero"`
}

// Doubts reports whether this revocation puts in doubt the record at seq, of a host that it covers.
// One that was sealed after it, from a request that was under way, always is.
func (a *Admin) Doubts(seq int64) bool {
	extent := a.Revocation.Or(Revocation{})
	return seq > a.Seq || !extent.Retired.Or(false) && seq >= extent.FromSeq.Or(1)
}

// Doubting returns the link that puts a host's record at seq in doubt, or nil. Its arguments are the host's newest
// revocation and its invite's, either of which may be nil. The host's own replaces an earlier one of its invite,
// but an invite's never clears what the host's own has put in doubt.
func Doubting(seq int64, ofHost, ofInvite *Admin) *Admin {
	switch {
	case ofHost != nil && ofHost.Doubts(seq):
		return ofHost
	case ofInvite != nil && ofInvite.Doubts(seq) && (ofHost == nil || ofHost.Seq < ofInvite.Seq):
		return ofInvite
	}
	return nil
}

// Validate returns the first way in which a breaks the format.
func (a *Admin) Validate() error { return KindOf(VerAdmin).validate(a) }

func (a *Admin) check() error { return a.CheckSubject() }

// ErrUnknownAction is the cause of the error for a link that a later version may have written.
var ErrUnknownAction = errors.New("not one that this version knows")

// CheckSubject returns an error unless the action is known and has its subject.
func (a *Admin) CheckSubject() error {
	hasSubject, known := map[string]bool{
		TokenCreated: a.Token.IsKnown(), TokenRevoked: a.Token.IsKnown(),
		InviteCreated: a.Invite.IsKnown(), InviteRevoked: a.Invite.IsKnown(),
		HostEnrolled: a.Host.IsKnown(), HostRekeyed: a.Host.IsKnown(), HostRevoked: a.Host.IsKnown() && a.Revocation.IsKnown(),
		TrustCreated: a.Trust.IsKnown(), TrustRevoked: a.Trust.IsKnown(), KeyRotated: a.SigningKey.IsKnown(),
		WebhookCreated: true, WebhookRevoked: true, MigrationBegun: true, MigrationEnded: true,
	}[a.Action]
	switch {
	case !known:
		return fmt.Errorf("the action %.60q is %w", a.Action, ErrUnknownAction)
	case !hasSubject:
		return fmt.Errorf("a link of the action %s must have its subject", a.Action)
	}
	return nil
}
