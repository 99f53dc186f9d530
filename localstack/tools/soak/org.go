package main

import (
	"context"
	"os"
	"strings"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/wire"
)

// An org's account is its admin's, who also audits it at the end.
type org struct {
	account
	name      string
	url       string
	webhook   githubtest.Webhook
	readToken string
}

func (w *world) newOrg(ctx context.Context, name, dir string) (*org, error) {
	admin, err := newAccount(w.plane.bin, dir)
	if err != nil {
		return nil, err
	}
	env, err := os.ReadFile(w.plane.path("data/" + name + ".env"))
	if err != nil {
		return nil, err
	}
	o := &org{name: name, url: w.network.URL, webhook: githubtest.Webhook{URL: w.network.URL + wire.WebhookPath + name}}
	_, token, _ := strings.Cut(string(env), "KIWI_TOKEN=")
	token, _, _ = strings.Cut(token, "\n")
	o.account = admin.with("KIWI_API_URL="+o.url, "KIWI_TOKEN="+token)
	if o.webhook.Secret, err = o.countersign(ctx, "org", "webhook-secret"); err != nil {
		return nil, err
	}
	o.readToken, err = o.countersign(ctx, "org", "token", "create", "--scope", "read")
	return o, err
}

// A host has a registered policy file, and a repository for each of its workers.
type host struct {
	account
	org *org
}

const furnish = `
mkdir -m 700 .kolo
echo 'Never skip a test.' > RULES.md
echo '{integrity: {paths: ["~/RULES.md"]}}' > .kolo/config.json5
for repo in repo0 repo1; do
	git init -q $repo
	git -C $repo -c user.name=soak -c user.email=soak@example.com commit -q --allow-empty -m Start
done`

func (o *org) newHost(ctx context.Context, dir string) (*host, error) {
	a, err := newAccount(o.bin, dir)
	if err != nil {
		return nil, err
	}
	h := &host{a.with("KIWI_API_URL=" + o.url), o}
	if _, err := output(h.command(ctx, "sh", "-ec", furnish)); err != nil {
		return nil, err
	}
	invite, err := o.countersign(ctx, "org", "invite")
	if err != nil {
		return nil, err
	}
	if _, err = h.countersign(ctx, "enroll", invite); err == nil {
		_, err = h.countersign(ctx, "integrity", "init")
	}
	return h, err
}
