package forge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/wire"
)

const (
	// answerWithin leaves room for a cold start in the 10 seconds that GitHub waits.
	answerWithin = 8 * time.Second
	form         = "application/x-www-form-urlencoded"
)

// A Receiver serves every org's webhook.
type Receiver struct {
	secrets *tenant.WebhookSecrets
	merges  *Matcher
}

// NewReceiver returns a receiver that admits what secrets signed.
func NewReceiver(secrets *tenant.WebhookSecrets, merges *Matcher) *Receiver {
	return &Receiver{secrets, merges}
}

// Receive returns once the event is durable or known to be of no use. A refusal
// is a [*wire.Problem]. signed is true once the sender is known to hold the org's secret.
func (rc *Receiver) Receive(r *http.Request, org string) (receipt wire.WebhookReceipt, signed bool, err error) {
	ctx, cancel := context.WithTimeout(r.Context(), answerWithin)
	defer cancel()
	body, err := rc.signedBody(ctx, r, org)
	if err != nil {
		return receipt, false, err
	}
	switch github.WebHookType(r) {
	case "":
		err = malformed("the request has no %s header; check that no proxy drops it", github.EventTypeHeader)
	case "ping":
		receipt.Detail = "the secret is right"
	case wire.EventPullRequest:
		receipt, err = take(ctx, r, org, body, rc.pullRequest)
	case wire.EventReview:
		receipt, err = take(ctx, r, org, body, rc.review)
	case wire.EventPush:
		receipt, err = take(ctx, r, org, body, rc.push)
	default:
		receipt.Detail = "only " + wire.EventPullRequest + ", " + wire.EventReview + " and " + wire.EventPush + " events are read"
	}
	return receipt, true, err
}

// signedBody returns the body exactly as it was signed.
func (rc *Receiver) signedBody(ctx context.Context, r *http.Request, org string) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, wire.MaxBody+1))
	if err != nil {
		return nil, malformed("the body could not be read to its end; redeliver the event")
	}
	if len(body) > wire.MaxBody {
		return nil, wire.Problemf(http.StatusRequestEntityTooLarge, wire.CodeTooLarge,
			"the body is over the limit of %d KiB; have the webhook send only pull requests, reviews and pushes", wire.MaxBody>>10)
	}
	signature := r.Header.Get(github.SHA256SignatureHeader)
	genuine, err := rc.secrets.Any(ctx, org, func(secret []byte) bool {
		// go-github would let the header choose SHA-1.
		return strings.HasPrefix(signature, "sha256=") && github.ValidateSignature(signature, body, secret) == nil
	})
	switch {
	case errors.Is(err, tenant.ErrNoWebhookSecret):
		return nil, wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable,
			"no webhook secret is set for the org in this URL; check the URL, or make one with `countersign org webhook-secret`")
	case signature == "":
		return nil, wire.Problemf(http.StatusUnauthorized, wire.CodeUnauthenticated,
			"the request has no %s header; give the webhook the secret from `countersign org webhook-secret`", github.SHA256SignatureHeader)
	case err != nil:
		return nil, err
	case !genuine:
		return nil, wire.Problemf(http.StatusUnauthorized, wire.CodeBadSignature,
			"%s is not this body's signature under the org's secret; "+
				"give the webhook the newest secret from `countersign org webhook-secret`, then redeliver the event", github.SHA256SignatureHeader)
	}
	return body, nil
}

// A recorder stores what an event says.
type recorder func(ctx context.Context, org string, e *event) (wire.WebhookReceipt, error)

// take decodes a signed body and has record act on it.
func take(ctx context.Context, r *http.Request, org string, body []byte, record recorder) (wire.WebhookReceipt, error) {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if media != wire.JSON && media != form {
		return wire.WebhookReceipt{}, wire.Problemf(http.StatusUnsupportedMediaType, wire.CodeMediaType,
			"set the webhook's content type to %s or %s", wire.JSON, form)
	}
	// With no signature and no secret, this only unwraps a form.
	payload, err := github.ValidatePayloadFromBody(media, bytes.NewReader(body), "", nil)
	if err != nil {
		return wire.WebhookReceipt{}, malformed("the body is not a form, as its content type says; set the webhook's content type to %s",
			wire.JSON)
	}
	e, err := decode(saved.Text(bytes.NewReader(payload)))
	if err != nil {
		return wire.WebhookReceipt{}, malformed("the payload is not a GitHub event: %v", err)
	}
	e.delivery = github.DeliveryID(r)
	receipt, err := record(ctx, org, e)
	if errors.Is(err, ErrInvalid) {
		err = malformed("%v", err)
	}
	return receipt, err
}

func malformed(format string, args ...any) error {
	return wire.Problemf(http.StatusBadRequest, wire.CodeMalformed, format, args...)
}
