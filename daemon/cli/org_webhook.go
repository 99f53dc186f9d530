package cli

import (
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
			admin, err := a.host.Admin()
			if err != nil {
				return err
			}
			if revokeOld {
				if err := admin.RevokeWebhookSecrets(cmd.Context()); err != nil {
					return err
				}
				a.Notef("every earlier secret is revoked, so GitHub's deliveries fail until it has the new one")
			}
			made, err := admin.RotateWebhookSecret(cmd.Context())
			if err != nil {
				return err
			}
			if !made.PreviousExpiresAt.IsZero() {
				a.Notef("the old secret works until %s", when(made.PreviousExpiresAt))
			}
			url := admin.API.URL() + wire.WebhookPath + made.OrgID
			hook := webhookSettings{made, url, wire.JSON, []string{wire.EventPullRequest, wire.EventReview, wire.EventPush}}
			a.Notef("this can't be shown again. In GitHub, under Settings > Webhooks, give it with:\n"+
				"Payload URL   %s\nContent type  %s\nEvents        Pull requests, Pull request reviews, Pushes", hook.URL, hook.ContentType)
			return a.Report(hook, escape.Line(made.Secret))
		},
	}
	cmd.Flags().BoolVar(&revokeOld, "revoke-old", false, "after a leak: end the old secret at once, with no time to change over")
	return cmd
}
