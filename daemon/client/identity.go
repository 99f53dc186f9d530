package client

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// TrustRules is the collection of an org's trust rules.
const TrustRules Collection = "/api/v1/trust-rules"

// The variables by which a GitHub Actions runner offers a job its identity.
const (
	RunnerURLEnv   = "ACTIONS_ID_TOKEN_REQUEST_URL"
	RunnerTokenEnv = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
)

const runnerTimeout = 30 * time.Second

// A Runner is where a CI job asks for identity tokens. No error quotes either member.
type Runner struct{ URL, Token string }

// CreateTrust makes a trust rule. It is safe to repeat.
func (c *Client) CreateTrust(ctx context.Context, in wire.TrustRequest) (wire.TrustRule, error) {
	return call(ctx, c, request{method: http.MethodPost, path: string(TrustRules)}, in, func(r wire.TrustRule) bool { return r.ID != "" })
}

// JobToken exchanges a CI job's identity for a token that reads its repository's records in org.
func (c *Client) JobToken(ctx context.Context, runner Runner, org string) (wire.Token, error) {
	identity, err := c.identity(ctx, runner, org, "")
	if err != nil {
		return wire.Token{}, err
	}
	in := wire.IdentityTokenRequest{OrgID: org, IDToken: identity, Nonce: rand.Text()}
	req := request{method: http.MethodPost, path: "/api/v1/identity/token", secret: identity}
	return call(ctx, c, req, in, func(t wire.Token) bool { return t.Secret != "" })
}

// EnrolJob enrols key in org by a CI job's identity, and returns the daemon with its token.
func (c *Client) EnrolJob(ctx context.Context, runner Runner, org, name string, key ed25519.PrivateKey) (wire.Daemon, error) {
	b64 := base64.StdEncoding.EncodeToString
	public, err := keyset.FromBase64(b64(key.Public().(ed25519.PublicKey)))
	if err != nil {
		return wire.Daemon{}, err
	}
	identity, err := c.identity(ctx, runner, org, public.ID)
	if err != nil {
		return wire.Daemon{}, err
	}
	in := wire.IdentityEnrolRequest{
		OrgID: org, IDToken: identity, Name: name,
		PublicKey: public.Base64(), Proof: b64(ed25519.Sign(key, wire.IdentityEnrolMessage(identity))),
	}
	return call(ctx, c, request{method: http.MethodPost, path: "/api/v1/identity/host", secret: identity}, in, func(d wire.Daemon) bool {
		return d.PublicKey == in.PublicKey && d.Token != "" && record.ValidID(d.ID) && d.OrgID == org
	})
}

// identity asks the runner for a token that is good only at the address to which c will send it.
func (c *Client) identity(ctx context.Context, runner Runner, org, keyID string) (string, error) {
	plane, err := url.Parse(c.url)
	if err != nil {
		return "", err
	}
	u, err := parseURL(runner.URL)
	if err != nil {
		return "", fmt.Errorf("%s is not an https URL; leave it as the runner set it", RunnerURLEnv)
	}
	asker, err := New(u.Scheme+"://"+u.Host, runner.Token)
	if err != nil {
		return "", fmt.Errorf("%s is not a token; leave it as the runner set it", RunnerTokenEnv)
	}
	if u.RawQuery != "" {
		u.RawQuery += "&"
	}
	u.RawQuery += "audience=" + url.QueryEscape(wire.Audience(plane.Host, org, keyID))

	ctx, cancel := context.WithTimeout(ctx, runnerTimeout)
	defer cancel()
	resp, err := asker.retry(ctx, get(u.RequestURI()))
	var answer struct {
		Value string `json:"value"`
	}
	switch {
	case err == nil && json.Unmarshal(resp.body, &answer) == nil && answer.Value != "":
		return answer.Value, nil
	case resp.status == 0:
		return "", errors.New("the runner's service for identity tokens didn't answer; run the job again")
	}
	return "", fmt.Errorf("the runner's service answered HTTP %d with no identity token; "+
		"check that the job has the permission `id-token: write`, and run it again", resp.status)
}
