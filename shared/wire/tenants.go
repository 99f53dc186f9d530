package wire

import (
	"strings"
	"time"
)

// Prefixes of the secrets that the control plane issues. The redactor knows them.
const (
	TokenPrefix         = "cstok_"
	InvitePrefix        = "csinv_"
	WebhookSecretPrefix = "cswhs_"
)

// IsSecret reports whether text starts as one of those secrets does.
func IsSecret(text string) bool {
	return strings.HasPrefix(text, TokenPrefix) || strings.HasPrefix(text, InvitePrefix) || strings.HasPrefix(text, WebhookSecretPrefix)
}

// A Scope is what a token may do.
type Scope string

// The scopes. An admin token may also read.
const (
	ScopeRead   Scope = "read"
	ScopeAdmin  Scope = "admin"
	ScopeAttest Scope = "attest"
)

// Caller answers GET /api/v1/whoami.
type Caller struct {
	OrgID    string `json:"org_id"`
	Scope    Scope  `json:"scope"`
	DaemonID string `json:"daemon_id,omitzero"`
	// PublicKey is the one that the control plane holds for that host now.
	PublicKey string `json:"public_key,omitzero"`
	// Owner and HostRepos are that host's, as its invite fixed them.
	Owner     string   `json:"owner,omitzero"`
	HostRepos []string `json:"host_repos,omitempty"`
	// Repos, unless empty, are the only repositories whose records a read token reads.
	Repos []string `json:"repos,omitempty"`
	// ExpiresAt is when a read or admin token ends.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// TokenRequest is the body of POST /api/v1/tokens.
type TokenRequest struct {
	Scope Scope  `json:"scope"`
	Name  string `json:"name,omitzero"`
	// Repos limits a read token, in any spelling that [ParseRepo] takes.
	Repos []string `json:"repos,omitzero"`
	// ExpiresIn is the token's life in seconds. Left out, a read token has 90 days, and an admin token doesn't expire.
	ExpiresIn    int64 `json:"expires_in,omitzero"`
	NeverExpires bool  `json:"never_expires,omitzero"`
}

// A Token describes a read or admin token. DELETE /api/v1/tokens/{id} revokes it.
type Token struct {
	ID        string    `json:"id"`
	Scope     Scope     `json:"scope"`
	Name      string    `json:"name,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Repos, unless empty, are the only repositories whose records it reads.
	Repos []string `json:"repos,omitempty"`
	// Secret is sent once, when the token is made.
	Secret string `json:"token,omitzero"`
}

// InviteRequest is the body of POST /api/v1/invites. A mode or fleet left out
// is "unknown" in the host's records.
type InviteRequest struct {
	Mode    string `json:"mode,omitzero"`
	FleetID string `json:"fleet_id,omitzero"`
	// Ephemeral makes the invite reusable, and its hosts expire after a day. It needs ExpiresIn.
	Ephemeral bool `json:"ephemeral,omitzero"`
	// ExpiresIn is the invite's life in seconds.
	ExpiresIn int64 `json:"expires_in,omitzero"`
	// Owner and Repos are fixed for each host that it lets in, as [ParseOwner] and [ParseRepos] read them.
	Owner string   `json:"owner,omitzero"`
	Repos []string `json:"repos,omitzero"`
}

// An Invite describes an invite. DELETE /api/v1/invites/{id} revokes it.
type Invite struct {
	ID        string    `json:"id"`
	Mode      string    `json:"mode"`
	FleetID   string    `json:"fleet_id"`
	Ephemeral bool      `json:"ephemeral"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
	// Owner and Repos are those of each host that it lets in.
	Owner string   `json:"owner,omitzero"`
	Repos []string `json:"repos,omitempty"`
	// Revocation is what became of its hosts. One that was revoked with none left them alone.
	Revocation *Revocation `json:"revocation,omitzero"`
	// UsedBy is the daemon that spent a one-time invite.
	UsedBy string `json:"used_by,omitzero"`
	// Secret is sent once, when the invite is made.
	Secret string `json:"invite,omitzero"`
}

// EnrolRequest is the body of POST /api/v1/daemons, which needs no token. The
// same request again enrols the same daemon, so a lost answer costs no invite.
type EnrolRequest struct {
	Invite string `json:"invite"`
	// PublicKey and Proof are standard base64; Proof signs [EnrolMessage].
	PublicKey string `json:"public_key"`
	Proof     string `json:"proof"`
	Name      string `json:"name,omitzero"`
}

// EnrolMessage is what a host signs to show that it holds the key it enrols.
// It can't be mistaken for a record's hash.
func EnrolMessage(invite string) []byte { return []byte("countersign/enrol/v1\n" + invite) }

// A Daemon describes an enrolled host. DELETE /api/v1/daemons/{id} revokes it.
type Daemon struct {
	ID         string    `json:"daemon_id"`
	OrgID      string    `json:"org_id"`
	Name       string    `json:"name,omitzero"`
	PublicKey  string    `json:"public_key"`
	Mode       string    `json:"mode"`
	FleetID    string    `json:"fleet_id"`
	Ephemeral  bool      `json:"ephemeral"`
	EnrolledAt time.Time `json:"enrolled_at"`
	ExpiresAt  time.Time `json:"expires_at,omitzero"`
	RevokedAt  time.Time `json:"revoked_at,omitzero"`
	// Owner is whose host it is. Repos, unless empty, are the only repositories of which it may attest.
	Owner string   `json:"owner,omitzero"`
	Repos []string `json:"repos,omitempty"`
	// InviteID is the invite that it last enrolled with.
	InviteID string `json:"invite_id,omitzero"`
	// TrustID, in a list, is the trust rule that let it in.
	TrustID string `json:"trust_id,omitzero"`
	// Revocation, on a revoked host, takes in its invite's too.
	Revocation *Revocation `json:"revocation,omitzero"`
	// EarlierKeys are those that the host has replaced, oldest first.
	EarlierKeys []EarlierKey `json:"earlier_keys,omitempty"`
	// Token is sent once, at enrolment.
	Token string `json:"token,omitzero"`
}

// A Revocation says which records the revocation of a host or an invite puts in doubt. The zero one puts all in doubt.
// Its members are also the parameters of the DELETE that revokes.
type Revocation struct {
	// Retired puts none in doubt.
	Retired bool `json:"retired"`
	// FromSeq, unless zero, is the first that is in doubt.
	FromSeq int64 `json:"from_seq,omitzero"`
	// Unsealed, in the answer to a revocation, says that its link is still waiting for the signing key.
	Unsealed bool `json:"unsealed,omitzero"`
}

// An EarlierKey signed some of a host's records, and may sign no more.
type EarlierKey struct {
	PublicKey  string    `json:"public_key"`
	ReplacedAt time.Time `json:"replaced_at"`
}

// HostKeyRequest is the body of POST /api/v1/host-key. All three are standard base64.
type HostKeyRequest struct {
	PublicKey string `json:"public_key"`
	// Proof and OldProof sign [HostKeyMessage], with the new key and with the one it replaces.
	Proof    string `json:"proof"`
	OldProof string `json:"old_proof"`
}

// HostKeyMessage is what both keys sign when one replaces the other.
func HostKeyMessage(org, daemonID, oldKey, newKey string) []byte {
	return []byte("countersign/host-key/v1\n" + org + "\n" + daemonID + "\n" + oldKey + "\n" + newKey)
}

// A List is one page of GET /api/v1/tokens, /invites or /daemons. Next, unless
// null, is the "after" parameter that continues it.
type List[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
}
