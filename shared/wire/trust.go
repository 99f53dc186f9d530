package wire

import (
	"strings"
	"time"
)

// TrustRequest is the body of POST /api/v1/trust-rules. FleetID and Workflow go together.
type TrustRequest struct {
	// Repo is OWNER/NAME, and RepoID the number that GitHub gave it.
	Repo    string `json:"repo"`
	RepoID  int64  `json:"repo_id"`
	FleetID string `json:"fleet_id,omitzero"`
	// Workflow is OWNER/REPO/PATH@REF, as the claim job_workflow_ref has it.
	Workflow string `json:"workflow,omitzero"`
}

// A TrustRule lets a repository's CI jobs read its records and, if it names a workflow, lets that one's jobs enrol.
// DELETE /api/v1/trust-rules/{id} revokes it.
type TrustRule struct {
	ID string `json:"id"`
	// Issuer was the deployment's when the rule was made. No other's jobs come in by it.
	Issuer string `json:"issuer,omitzero"`
	// Repo is HOST/OWNER/NAME, as records have it.
	Repo      string    `json:"repo"`
	RepoID    int64     `json:"repo_id"`
	FleetID   string    `json:"fleet_id,omitzero"`
	Workflow  string    `json:"workflow,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// IdentityTokenRequest is the body of POST /api/v1/identity/token, which gives a CI job a read token.
type IdentityTokenRequest struct {
	OrgID   string `json:"org_id"`
	IDToken string `json:"id_token"`
	// Nonce is a random secret of the caller's. The same request with it gives the same answer, so a lost one costs nothing.
	Nonce string `json:"nonce,omitzero"`
}

// IdentityEnrolRequest is the body of POST /api/v1/identity/host, which enrols a CI job. It is safe to repeat.
type IdentityEnrolRequest struct {
	OrgID   string `json:"org_id"`
	IDToken string `json:"id_token"`
	// PublicKey and Proof are standard base64; Proof signs [IdentityEnrolMessage].
	PublicKey string `json:"public_key"`
	Proof     string `json:"proof"`
	Name      string `json:"name,omitzero"`
}

// IdentityEnrolMessage is what a CI job signs to show that it holds the key it enrols.
func IdentityEnrolMessage(idToken string) []byte {
	return []byte("countersign/enrol-identity/v1\n" + idToken)
}

// Audience is what an identity token must be made for: the control plane at host, an org and, to enrol, the thumbprint
// of the key. So whoever is sent one can't spend it at another address, for another org or on another key.
func Audience(host, org, keyID string) string {
	audience := "countersign://" + strings.TrimSuffix(strings.ToLower(host), ":443") + "/" + org
	if keyID != "" {
		audience += "/" + keyID
	}
	return audience
}
