package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// An org's account is its admin's, who also audits it at the end.
type org struct {
	account
	name      string
	url       string
	webhook   githubtest.Webhook
	readToken string
	firstKeys string
	actions   actions
	// inDoubt is the count of the last verdict, and changes that of the rows that were last compared.
	inDoubt, changes int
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
	var reader wire.Token
	err = o.insistOnJSON(ctx, &reader, "org", "token", "create", "--scope", "read")
	o.readToken = reader.Secret
	o.actions.add(action{record.WebhookCreated, ""}, action{record.TokenCreated, reader.ID})
	if err != nil {
		return nil, err
	}
	// The audit at the end has only these keys, so it must follow the rotation.
	o.firstKeys, err = saveKeys(ctx, o.url, o.path("first-keys.json"))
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
	if _, _, err = h.enrol(ctx); err != nil {
		return nil, err
	}
	_, err = h.countersign(ctx, "integrity", "init")
	return h, err
}

// saveKeys keeps the published key set at path, and returns that.
func saveKeys(ctx context.Context, url, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+wire.KeysPath, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	keys, err := io.ReadAll(resp.Body)
	return path, errors.Join(err, os.WriteFile(path, keys, 0o600))
}
