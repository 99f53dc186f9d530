package transcript

import (
	"context"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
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

func runner(ts *testscript.TestScript, args []string) {
	s, claims := siteOf(ts), oidctest.Claims{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		claims[name] = value
	}
	home, err := os.MkdirTemp(ts.Getenv("HOME"), "runner")
	ts.Check(err)
	for _, v := range append(s.github.Job(claims), "KOLO_HOME="+home, "KIWI_TOKEN=", "ADMIN="+s.adminToken) {
		name, value, _ := strings.Cut(v, "=")
		ts.Setenv(name, value)
	}
}
