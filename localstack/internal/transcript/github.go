package transcript

import (
	"context"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/localstack/internal/githubtest"
)

func merged(ts *testscript.TestScript, args []string) {
	ts.Check(webhook(ts).Merge(context.Background(), args[0], "merger", args[1], args[2]))
}

func approved(ts *testscript.TestScript, args []string) {
	ts.Check(webhook(ts).Approve(context.Background(), args[0], args[1], args[2]))
}

// webhook asks for acme's secret once, since asking again would change it.
func webhook(ts *testscript.TestScript) githubtest.Webhook {
	s, url := siteOf(ts), ts.Getenv("KIWI_API_URL")
	if s.webhookSecret == "" {
		api, err := client.New(url, s.adminToken)
		ts.Check(err)
		made, err := api.RotateWebhookSecret(context.Background())
		ts.Check(err)
		s.webhookSecret = made.Secret
	}
	return githubtest.Webhook{URL: url + "/api/v1/webhooks/github/acme", Secret: s.webhookSecret}
}
