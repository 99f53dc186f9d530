package api

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/google/uuid"

	"github.com/countersign/countersign/shared/wire"
)

// Receive takes one of GitHub's deliveries for an org, and says whether that
// org's secret signed it. It is passed in so that only one function links go-github.
type Receive func(r *http.Request, org string) (receipt wire.WebhookReceipt, signed bool, err error)

// Webhook returns the handler of the webhook function.
func Webhook(receive Receive, log *slog.Logger) http.Handler {
	return newRouter(log, webhookRoutes(receive))
}

// WebhookRoutes returns the patterns that [Webhook] serves.
func WebhookRoutes() []string { return patterns(webhookRoutes(nil)) }

func webhookRoutes(receive Receive) []route {
	return []route{{"POST " + wire.WebhookPath + "{org}", func(c *call) (reply, error) {
		org := c.PathValue("org")
		receipt, signed, err := receive(c.Request, org)
		// GitHub doesn't retry, so the log must name what failed on our side, signed or not.
		if _, refused := errors.AsType[*wire.Problem](err); signed || !refused {
			if id, err := uuid.Parse(c.Header.Get("X-GitHub-Delivery")); err == nil {
				c.delivery = id.String()
			}
			if signed || !wire.IsSecret(org) {
				c.grant.Org = org
			}
		}
		return jsonReply(http.StatusOK, receipt), err
	}}}
}

func (s *server) webhookSecret(c *call) (reply, error) {
	made, err := s.secrets.As(c.grant.Actor()).Rotate(c.Context(), c.grant.Org)
	return jsonReply(http.StatusCreated, made), err
}

func (s *server) revokeWebhookSecrets(c *call) (reply, error) {
	revoked, err := s.secrets.As(c.grant.Actor()).Revoke(c.Context(), c.grant.Org)
	return jsonReply(http.StatusOK, revoked), err
}
