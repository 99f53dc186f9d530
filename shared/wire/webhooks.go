package wire

import "time"

// WebhookPath, followed by an org's id, is where GitHub posts that org's events.
const WebhookPath = "/api/v1/webhooks/github/"

// The GitHub events that the webhook reads.
const (
	EventPullRequest = "pull_request"
	EventReview      = "pull_request_review"
	EventPush        = "push"
)

// WebhookSecret answers POST /api/v1/webhook-secret.
type WebhookSecret struct {
	OrgID     string    `json:"org_id"`
	CreatedAt time.Time `json:"created_at"`
	// PreviousExpiresAt is when the secret that this one replaces stops working.
	PreviousExpiresAt time.Time `json:"previous_expires_at,omitzero"`
	// Secret is sent once, when it is made.
	Secret string `json:"secret"`
}

// A WebhookRevocation answers DELETE /api/v1/webhook-secret.
type WebhookRevocation struct {
	OrgID     string    `json:"org_id"`
	RevokedAt time.Time `json:"revoked_at"`
}

// A WebhookReceipt answers a correctly signed event. GitHub shows it with the delivery.
type WebhookReceipt struct {
	// Recorded is true for an event that gets a record in the chain.
	Recorded bool   `json:"recorded"`
	Detail   string `json:"detail"`
}
