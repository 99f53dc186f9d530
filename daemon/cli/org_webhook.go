package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/wire"
)

// webhookSettings are what GitHub's form for a webhook asks for.
type webhookSettings struct {
	wire.WebhookSecret
	URL         string   `json:"url"`
	ContentType string   `json:"content_type"`
	Events      []string `json:"events"`
}

func webhookSecretCommand(a *app) *cobra.Command {
	var revokeOld bool
	cmd := &cobra.Command{
		Use: "webhook-secret", Short: "Print a new secret for GitHub's webhook, once", Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			api, err := connectAdmin()
			if err != nil {
				return err
			}
			if revokeOld {
				if err := auditAdmin("org.webhook-secret.revoke", map[string]any{"api_url": api.URL()}, api.RevokeWebhookSecrets(cmd.Context())); err != nil {
					return err
				}
				a.Notef("every earlier secret is revoked, so GitHub's deliveries fail until it has the new one")
			}
			made, callErr := api.RotateWebhookSecret(cmd.Context())
			auditErr := auditAdmin("org.webhook-secret.create", map[string]any{"api_url": api.URL()}, callErr)
			switch replaced := !made.PreviousExpiresAt.IsZero(); {
			case callErr != nil:
				return auditErr
			case auditErr != nil && replaced:
				return fmt.Errorf("%w\nThe new secret is withheld, and the old one stops working at %s: mend the log and run this again before then", auditErr, when(made.PreviousExpiresAt))
			case auditErr != nil:
				return fmt.Errorf("%w\nThe new secret is withheld: mend the log and run this again", auditErr)
			case replaced:
				a.Notef("the old secret works until %s", when(made.PreviousExpiresAt))
			}
			hook := webhookSettings{made, api.URL() + wire.WebhookPath + made.OrgID, wire.JSON, []string{wire.EventPullRequest, wire.EventReview}}
			a.Notef("this can't be shown again. In GitHub, under Settings > Webhooks, give it with:\n"+
				"Payload URL   %s\nContent type  %s\nEvents        Pull requests, Pull request reviews", hook.URL, hook.ContentType)
			return a.Report(hook, escape.Line(made.Secret))
		},
	}
	cmd.Flags().BoolVar(&revokeOld, "revoke-old", false, "after a leak: end the old secret at once, with no time to change over")
	return cmd
}
