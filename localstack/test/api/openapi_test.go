package api

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/lambda/apigw"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

func TestTheDescriptionIsValidAndListsEveryRoute(t *testing.T) {
	anyone := client{t: t, url: start(t, inMemory).URL}
	k := readContract(anyone)
	if err := k.Validate(t.Context(), openapi3.EnableSchemaFormatValidation()); err != nil || !strings.HasPrefix(k.OpenAPI, "3.1.") {
		t.Errorf("OpenAPI %s: %v", k.OpenAPI, err)
	}
	served := slices.Sorted(slices.Values(slices.Concat(api.Routes(), api.KeysRoutes(), api.WebhookRoutes())))
	if described := slices.Sorted(maps.Keys(k.operations)); !slices.Equal(described, served) {
		t.Errorf("openapi.json has %q\nthe routers have %q", described, served)
	}
	if !bytes.Equal(anyone.get("/openapi.json").body, anyone.get("/api/v1/openapi.json").body) {
		t.Error("the two addresses give different documents")
	}
}

// fullJob gives every fact a value, with a pull request that [mergeEvent] merges.
func fullJob(r *record.Record) {
	text, count, digest := record.Known[string], record.Known[int64](7), canon.Digest(nil)
	identity := r.Execution.Identity
	*r = recordtest.Job(r.OrgID, r.JobID)
	r.Intent.SubmittedBy, r.Intent.SubmittedAt, r.Intent.IdempotencyKey = text("ci"), text(mergedAt), text(r.JobID)
	r.GoverningSpec = record.GoverningSpec{
		PlanManifestHash: text(digest), PlanSummary: text("a plan"), ReferenceJobIDs: record.Known([]string{"earlier"}),
	}
	r.Subject.HeadCommit = text(exampleHead)
	r.Execution.Identity, r.Execution.Sandbox = identity, record.Sandbox{Runtime: text("none"), Network: text("listed"), HostsCount: count}
	r.Execution.Sandbox.Hosts = record.Known([]record.NetworkHost{
		{Host: "example.com:443", Allowed: record.Known(true), Connections: count},
	})
	r.Execution.Host = record.Host{
		Integrity: text(record.IntegrityOK), PolicyHash: text(digest), AuditSeq: count, AuditHead: text(digest),
		Policy: record.Known([]record.PolicyFile{{Path: "AGENTS.md", SHA256: digest}}),
	}
	r.Delivery = record.Delivery{PRURL: text(pullURL(1)), OpenedAt: text(mergedAt)}
}

// mergeEvent is the least that GitHub could send of pull request 1; it is an approval as well.
var mergeEvent = fmt.Appendf(nil, `{"action": "closed", "repository": {"id": 1},
	"review": {"id": 1, "state": "approved", "user": {"login": "reviewer", "type": "User"}, "author_association": "MEMBER",
		"commit_id": %[1]q, "submitted_at": %[2]q},
	"pull_request": {"number": 1, "html_url": %[3]q, "head": {"sha": %[1]q}, "merged": true, "merged_at": %[2]q}}`,
	exampleHead, mergedAt, pullURL(1))

func (h host) keyRequest(next ed25519.PrivateKey) wire.HostKeyRequest {
	encode := base64.StdEncoding.EncodeToString
	message := wire.HostKeyMessage(h.daemon.OrgID, h.daemon.ID, encode(h.key[32:]), encode(next[32:]))
	return wire.HostKeyRequest{
		PublicKey: encode(next[32:]), Proof: encode(ed25519.Sign(next, message)), OldProof: encode(ed25519.Sign(h.key, message)),
	}
}

// An outage fails the table and the signer for requests, and leaves the sweep alone.
type outage struct{ mode atomic.Value }

func (o *outage) install(c *server.Config) {
	hook := func(ctx context.Context, call *intercept.Call) error {
		switch mode, inRequest := o.mode.Load(), apigw.RequestID(ctx) != ""; {
		case mode == "bug" && inRequest:
			panic("injected")
		case mode == "down" && inRequest, mode == "no signing" && call.Op == intercept.Sign:
			return errors.New("injected")
		}
		return call.Do(ctx)
	}
	c.Table, c.Ring = intercept.Table(c.Table, hook), intercept.Ring(c.Ring, hook)
}

func (o *outage) during(mode string, f func()) {
	o.mode.Store(mode)
	defer o.mode.Store("")
	f()
}

func TestEveryExchangeConformsToTheDescription(t *testing.T) {
	var faults outage
	github := newIssuer(t)
	s := start(t, inMemory, faults.install, github.install)
	admin := s.org("acme")
	k := readContract(admin)
	admin.url = k.watch(t, s.URL)
	h := admin.host()
	tokens := map[string]string{"admin": admin.token, "read": admin.newToken(wire.ScopeRead).Secret, "attest": h.token}

	tourRecords(admin, h, &faults)
	tourAccess(admin)
	tourIdentities(ci{github, admin, s.URL})
	refuseEachOperation(k, admin, tokens, &faults)

	unsigned := start(t, inMemory, func(c *server.Config) { c.Ring = signer.Ring{} })
	admin = unsigned.org("acme")
	admin.url = k.watch(t, unsigned.URL)
	h = admin.host()
	h.attest(h.sign("plain")).is(http.StatusCreated)
	admin.keys()
	admin.get("/api/v1/checkpoint").is(http.StatusConflict)
	admin.get("/api/v1/jobs/plain/bundle").is(http.StatusConflict)

	provoked := map[string]bool{}
	for _, e := range k.seen() {
		provoked[e.operation+" "+e.responseKey()] = true
		if err := k.check(e); err != nil {
			t.Errorf("%s %s got %d %.300s\n%.1500v", e.request.Method, e.request.URL, e.status, e.body, err)
		}
	}
	for operation, route := range k.operations {
		for status := range route.Operation.Responses.Map() {
			// Only API Gateway throttles.
			if !provoked[operation+" "+status] && status != "429" {
				t.Errorf("no request to %s got the described response %s", operation, status)
			}
		}
	}
}

// tourRecords gets each answer of the routes for records, proofs and GitHub that is particular to them.
func tourRecords(admin client, h host, faults *outage) {
	github := admin.hook()
	h.attest(h.sign("full", fullJob)).is(http.StatusCreated)
	h.attest(h.sign("full", fullJob)).is(http.StatusOK)
	h.attest(h.sign("full")).is(http.StatusConflict)
	h.attest(h.anchor(1, "head")).is(http.StatusCreated)
	h.attest(admin.host().sign("theirs")).is(http.StatusForbidden)
	batch := [][]byte{h.sign("bare"), h.sign("bare"), h.sign("full"), h.anchor(1, "other"), admin.host().sign("theirs")}
	h.attestMany(bytes.Join(batch, []byte("\n")))

	github.deliver(wire.EventReview, mergeEvent).recorded(true)
	form := url.Values{"payload": {string(mergeEvent)}}.Encode()
	github.deliver(wire.EventPullRequest, []byte(form), "Content-Type", "application/x-www-form-urlencoded").recorded(true)
	github.ping().recorded(false)
	github.deliver(wire.EventReview, []byte("{")).is(http.StatusBadRequest)
	github.deliver("ping", nil, sha256Head, "sha256=00").is(http.StatusUnauthorized)
	admin.awaitLink(1)

	for _, path := range []string{
		"jobs", "jobs?outcome=passed&since=30d&before=9&limit=1",
		"jobs/full/record", "jobs/full/bundle", "checkpoint", "inclusion?seq=1&size=3", "consistency?from=0&to=0", "consistency?from=1&to=3",
		"records", "records?order=desc&before=3&limit=1", "records?after=1&repo=git.example/acme/shop", "records?commit=" + exampleHead,
		"records?tree=" + exampleHead, "records?host=" + h.daemon.ID,
		"jobs/full/bundle?trust=true", "records?admin=actions", "records?admin=runners", "hosts?all=true", "daemons?all=false",
		"repo-names?repo=git.example/acme/shop",
	} {
		admin.get("/api/v1/" + path).is(http.StatusOK)
	}
	merged := decoded[wire.Changes](admin.get("/api/v1/changes?since=2000-01-01").is(http.StatusOK)).Changes[0]
	admin.get(fmt.Sprint("/api/v1/changes/", merged.Seq)).is(http.StatusOK)
	admin.get("/api/v1/changes?since=2000-01-01&exception=any&agent=true&repo=acme/shop&csv=true").is(http.StatusOK)
	admin.get("/api/v1/inclusion?seq=1&size=99").refused(http.StatusBadRequest, wire.CodeOutOfRange, "checkpoint")
	admin.get("/api/v1/overview?since=7d&until=0s&before=2026-07-01-0000000000000000001").is(http.StatusOK)
	admin.find(wire.CommitKey(exampleHead))
	h.get("/api/v1/records").is(http.StatusForbidden)
	h.get("/api/v1/jobs?host=another").is(http.StatusForbidden)
	admin.keys()

	other := admin.host()
	faults.during("no signing", func() {
		h.attest(h.sign("waiting")).is(http.StatusAccepted)
		other.attest(other.anchor(1, "waiting")).is(http.StatusAccepted)
		admin.get("/api/v1/jobs/waiting/record").is(http.StatusAccepted)
		admin.get("/api/v1/jobs/waiting/bundle").is(http.StatusAccepted)
	})
}

// tourAccess does the same for tokens, invites, hosts and the description itself.
func tourAccess(admin client) {
	first := decoded[wire.List[wire.Token]](admin.get("/api/v1/tokens")).Items[0]
	admin.do("DELETE /api/v1/tokens/"+first.ID, nil).is(http.StatusConflict)
	token := decoded[wire.Token](admin.post("/api/v1/tokens", wire.TokenRequest{Scope: wire.ScopeAdmin, Name: "spare"}))
	admin.do("DELETE /api/v1/tokens/"+token.ID, nil).is(http.StatusOK)

	runner := admin.enrol(wire.InviteRequest{Ephemeral: true, ExpiresIn: 60})
	runner.get("/api/v1/whoami").is(http.StatusOK)
	invite := decoded[wire.Invite](admin.post("/api/v1/invites", wire.InviteRequest{Mode: record.ModeManaged}))
	again := runner.request
	again.Invite, again.Proof = invite.Secret, base64.StdEncoding.EncodeToString(ed25519.Sign(runner.key, wire.EnrolMessage(invite.Secret)))
	admin.post("/api/v1/daemons", again).is(http.StatusConflict)
	admin.do("DELETE /api/v1/invites/"+invite.ID, nil).is(http.StatusOK)
	admin.do("DELETE /api/v1/invites/"+invite.ID+"?from_seq=1", nil).is(http.StatusOK)
	admin.do("DELETE /api/v1/invites/"+invite.ID+"?retired=true", nil).is(http.StatusOK)

	runner.post("/api/v1/host-key", runner.keyRequest(runner.key)).is(http.StatusConflict)
	runner.post("/api/v1/host-key", runner.keyRequest(recordtest.Key("next"))).is(http.StatusOK)
	admin.do("DELETE /api/v1/daemons/"+runner.daemon.ID, nil).is(http.StatusOK)
	revoke := "DELETE /api/v1/daemons/" + runner.daemon.ID
	admin.do(revoke+"?from_seq=2", nil).is(http.StatusOK)
	admin.do(revoke+"?retired=true", nil).is(http.StatusOK)
	admin.do(revoke+"?from_seq=9999", nil).refused(http.StatusBadRequest, wire.CodeOutOfRange, "nothing was revoked")
	for _, query := range []string{"?from_seq=0", "?from_seq=2&retired=true", "?retired=false", "?retierd=true"} {
		admin.do(revoke+query, nil).is(http.StatusBadRequest)
	}
	admin.post("/api/v1/daemons", runner.request).is(http.StatusForbidden)

	for _, kind := range []string{"tokens", "invites", "daemons", "hosts"} {
		next := decoded[wire.List[any]](admin.get("/api/v1/" + kind + "?limit=1")).Next
		admin.get("/api/v1/" + kind + "?after=" + *next).is(http.StatusOK)
	}
	for _, show := range []string{"current", "failing", "all"} {
		admin.get("/api/v1/host-status?limit=100&after=0&show=" + show).is(http.StatusOK)
	}
	admin.get("/api/v1/host-status?show=failed").refused(http.StatusBadRequest, wire.CodeMalformed, "current, failing or all")
	admin.hook()
	for _, path := range []string{"/openapi.json", "/api/v1/openapi.json"} {
		admin.do("GET "+path, nil, "If-None-Match", admin.get(path).header.Get("ETag")).is(http.StatusNotModified)
	}
}

// refuseEachOperation spoils a request that succeeded in each way that operations have in common.
func refuseEachOperation(k *contract, admin client, tokens map[string]string, faults *outage) {
	succeeded := map[string]exchange{}
	for _, e := range slices.Backward(k.seen()) {
		if e.status < http.StatusMultipleChoices {
			succeeded[e.operation] = e
		}
	}
	// It ends the secret that signs the webhook's requests, so it comes last.
	const last = "DELETE /api/v1/webhook-secret"
	for _, operation := range append(slices.Sorted(maps.Keys(succeeded)), last) {
		if operation == last {
			admin.do(last, nil).is(http.StatusOK)
			succeeded[last] = k.seen()[len(k.seen())-1]
		}
		e, scopes := succeeded[operation], k.scopes(operation)
		caller, usual := admin.as(""), e.request.Method+" "+e.request.URL.String()
		if len(scopes) > 0 {
			caller = admin.as(tokens[scopes[0]])
		}
		send := func(request string, body []byte, headers ...string) answer {
			signature := []string{"X-GitHub-Event", e.request.Header.Get("X-GitHub-Event"), sha256Head, e.request.Header.Get(sha256Head)}
			return caller.do(request, body, append(signature, headers...)...)
		}
		send(usual, e.sent, "X-Padding", strings.Repeat("x", 11<<10))
		faults.during("bug", func() { send(usual, e.sent) })
		faults.during("down", func() { send(usual, e.sent) })
		if len(scopes) > 0 {
			send(usual, e.sent, "Authorization", "")
			for scope, token := range tokens {
				if !slices.Contains(scopes, scope) {
					send(usual, e.sent, "Authorization", "Bearer "+token)
				}
			}
		}
		if strings.Contains(operation, "{id}") {
			send(strings.Replace(operation, "{id}", "absent", 1), nil)
			send(strings.Replace(operation, "{id}", "-", 1), nil)
		} else if strings.Contains(operation, "{seq}") {
			send(strings.Replace(operation, "{seq}", "1", 1), nil)
			send(strings.Replace(operation, "{seq}", "0", 1), nil)
		} else if e.request.Method == http.MethodGet {
			send(operation+"?limit=0", nil)
		}
		if len(e.sent) > 0 {
			send(usual, []byte("["))
			send(usual, bytes.Repeat([]byte(" "), wire.MaxBody+1))
			send(usual, e.sent, "Content-Type", "text/plain")
		}
	}
}

func TestTheCheckFailsOnAWrongExchange(t *testing.T) {
	s := start(t, inMemory)
	admin := s.org("acme")
	k := readContract(admin)
	admin.url = k.watch(t, s.URL)
	h := admin.host()
	h.attest(h.sign("a", fullJob)).is(http.StatusCreated)
	h.attestMany(h.sign("b"))
	admin.get("/api/v1/jobs/none/record").is(http.StatusNotFound)
	admin.get("/api/v1/records?limit=5").is(http.StatusOK)
	seen := k.seen()
	created, batch, missing, page := seen[2], seen[3], seen[4], seen[5]

	body := func(old, replacement string) func(*exchange) {
		return func(e *exchange) { e.body = bytes.Replace(e.body, []byte(old), []byte(replacement), 1) }
	}
	for name, c := range map[string]struct {
		exchange
		spoil func(*exchange)
	}{
		"another member":          {created, body(`{`, `{"extra":1,`)},
		"a deep extra member":     {created, body(`"phase"`, `"output":"raw","phase"`)},
		"a null fact":             {created, body(`"unknown"`, `null`)},
		"a cost as text":          {created, body(`0.42`, `"0.42"`)},
		"a time that isn't one":   {created, body(mergedAt, `yesterday`)},
		"no hash header":          {created, func(e *exchange) { e.header.Del(wire.RecordHashHeader) }},
		"a malformed hash header": {created, func(e *exchange) { e.header.Set(wire.RecordHashHeader, "abc") }},
		"another header":          {created, func(e *exchange) { e.header.Set("X-Extra", "1") }},
		"another media type":      {created, func(e *exchange) { e.header.Set("Content-Type", "text/plain") }},
		"another status":          {created, func(e *exchange) { e.status = http.StatusTeapot }},
		"a bad request, accepted": {created, func(e *exchange) { e.sent = []byte(`{}`) }},
		"a result with no line":   {batch, body(`"line":1,`, ``)},
		"another status's code":   {missing, body(`not-found`, `conflict`)},
		"a record with no seq":    {page, body(`"seq":2,`, ``)},
		"a page with no next":     {page, body(`,"next":null`, ``)},
		"a bad query, accepted":   {page, func(e *exchange) { e.request.URL.RawQuery = "limit=1001" }},
	} {
		e := c.exchange
		e.header, e.request = e.header.Clone(), e.request.Clone(t.Context())
		if err := k.check(e); err != nil {
			t.Fatalf("%s, before it was spoilt: %v", name, err)
		}
		c.spoil(&e)
		if k.check(e) == nil {
			t.Errorf("%s passes the check", name)
		}
	}
}
