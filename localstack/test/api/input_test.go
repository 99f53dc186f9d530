package api

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/wire"
)

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	s := start(t)
	admin := s.org("acme")
	h := admin.host()
	good := string(h.sign("a", task("tidy")))
	edit := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	before := s.stored()

	const ndjson = "Content-Type: " + wire.NDJSON
	for _, c := range []struct {
		request, body, header string
		status                int
		code                  wire.Code
		cause                 string
	}{
		{postAttestations, "", "", 400, wire.CodeMalformed, "empty"},
		{postAttestations, good[:100], "", 400, wire.CodeMalformed, "cut short"},
		{postAttestations, good + "\n" + good, "", 400, wire.CodeMalformed, "more text follows"},
		{postAttestations, "[" + good + "]", "", 400, wire.CodeMalformed, "not a JSON object"},
		{postAttestations, edit("{", `{"extra":1,`), "", 400, wire.CodeMalformed, "/extra"},
		{postAttestations, edit("{", `{"job_id":"b",`), "", 400, wire.CodeMalformed, "twice"},
		{postAttestations, edit("{", `{"seq":1,`), "", 400, wire.CodeMalformed, "seq is added"},
		{postAttestations, edit("tidy", "\xff"), "", 400, wire.CodeMalformed, "UTF-8"},
		{postAttestations, edit(`"tidy"`, strings.Repeat("[", 10000)), "", 400, wire.CodeMalformed, "levels deep"},
		{postAttestations, edit("tidy", "tidY"), "", 400, wire.CodeBadSignature, "changed after it was signed"},
		{postAttestations, edit("tidy", strings.Repeat("x", 300<<10)), "", 413, wire.CodeTooLarge, "256 KiB"},
		{postAttestations, good + strings.Repeat(" ", wire.MaxBody), ndjson, 413, wire.CodeTooLarge, "4096 KiB"},
		{postAttestations, strings.Repeat(" ", 11<<20), "", 413, wire.CodeTooLarge, "6 MiB"},
		{postAttestations, strings.Repeat(good+"\n", wire.MaxBatch+1), ndjson, 413, wire.CodeTooLarge, "500 attestations"},
		{postAttestations, "\r\n", ndjson, 400, wire.CodeMalformed, "empty"},
		{postAttestations, good, "Content-Type: application/x-www-form-urlencoded", 415, wire.CodeMediaType, wire.JSON},
		{postAttestations, good, "Content-Encoding: gzip", 415, wire.CodeMediaType, "compressed"},
		{postAttestations, good, "X-Padding: " + strings.Repeat("x", 11<<10), 431, wire.CodeTooLarge, "headers"},
		{postAttestations, good, "Authorization: Basic abc", 401, wire.CodeUnauthenticated, "Bearer"},
		{postAttestations, good, "Authorization: Bearer " + h.request.Invite, 401, wire.CodeUnauthenticated, "an invite"},
		{"POST /api/v1/tokens", `{"scope":"attest"}`, "", 400, wire.CodeMalformed, "scope"},
		{"POST /api/v1/tokens", `{"Scope":"read"}`, "", 400, wire.CodeMalformed, "/Scope"},
		{"POST /api/v1/tokens", `{"scope":"read","name":"\u001b[2J"}`, "", 400, wire.CodeMalformed, "control characters"},
		{"POST /api/v1/tokens", strings.Repeat(" ", 17<<10), "", 413, wire.CodeTooLarge, "16 KiB"},
		{"POST /api/v1/invites", `null`, "", 400, wire.CodeMalformed, "not a JSON object"},
		{"POST /api/v1/invites", `{"mode":"cloud"}`, "", 400, wire.CodeMalformed, "mode"},
		{"POST /api/v1/invites", `{"fleet_id":"a b"}`, "", 400, wire.CodeMalformed, "fleet_id"},
		{"POST /api/v1/invites", `{"ephemeral":true}`, "", 400, wire.CodeMalformed, "expires_in"},
		{"POST /api/v1/invites", `{"expires_in":9000000000000}`, "", 400, wire.CodeMalformed, "expires_in"},
		{"POST /api/v1/daemons", `{}`, "", 403, wire.CodeBadInvite, "not an invite"},
		{"GET /api/v1/records?limit=1001", "", "", 400, wire.CodeMalformed, "limit"},
		{"GET /api/v1/records?after=-1", "", "", 400, wire.CodeMalformed, "after"},
		{"GET /api/v1/records?before=3", "", "", 400, wire.CodeMalformed, "order=desc"},
		{"GET /api/v1/records?order=up", "", "", 400, wire.CodeMalformed, "order"},
		{"GET /api/v1/records?repo=", "", "", 400, wire.CodeMalformed, "with a value"},
		{"GET /api/v1/records?repo=a&repo=b", "", "", 400, wire.CodeMalformed, "once"},
		{"GET /api/v1/records?repo=a&host=b", "", "", 400, wire.CodeMalformed, "one filter"},
		{"GET /api/v1/records?repo=%zz", "", "", 400, wire.CodeMalformed, "percent-encode"},
		{"GET /api/v1/records?commit=abc123", "", "", 400, wire.CodeMalformed, "full git object id"},
		{"GET /api/v1/records?comit=abc123", "", "", 400, wire.CodeMalformed, "comit"},
		{"GET /api/v1/tokens?after=%00", "", "", 400, wire.CodeMalformed, "after"},
		{"GET /api/v1/jobs/100%25%23/record", "", "", 400, wire.CodeMalformed, "id in the path"},
		{"GET /api/v1/jobs/../record", "", "", 404, wire.CodeNotFound, "no route"},
		{"GET //api/v1/records", "", "", 404, wire.CodeNotFound, "KIWI_API_URL"},
		{"GET /api/v2/records", "", "", 404, wire.CodeNotFound, "no route"},
		{"PUT /api/v1/tokens", "", "", 405, wire.CodeMethod, "GET, POST"},
		{"POST " + wire.KeysPath, "", "", 405, wire.CodeMethod, "GET"},
	} {
		caller, headers := admin, []string(nil)
		if c.request == postAttestations {
			caller = h.client
		}
		if c.header != "" {
			headers = strings.SplitN(c.header, ": ", 2)
		}
		caller.do(c.request, []byte(c.body), headers...).refused(c.status, c.code, c.cause)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		text := []byte(good)
		text[random.IntN(len(text))] ^= 1 << random.IntN(8)
		if a := h.attest(text); a.status != http.StatusBadRequest {
			t.Errorf("got %d for %s", a.status, text)
		}
	}
	if s.stored() != before {
		t.Error("the table changed")
	}
	h.as("  " + h.token + " ").attest([]byte("\ufeff" + strings.ReplaceAll(good, `,"`, ",\r\n  \""))).is(http.StatusCreated)
	if s.stored() == before {
		t.Error("the dump doesn't show a change")
	}
}

func TestNoSecretIsLoggedOrStored(t *testing.T) {
	s := start(t)
	admin := s.org("acme")
	h, read := admin.host(), admin.newToken(wire.ScopeRead)
	h.attest(h.sign("a", task("a private task"))).is(http.StatusCreated)
	admin.get("/api/v1/jobs/" + read.Secret + "/record")
	admin.get("/api/v1/records?repo=" + read.Secret)
	admin.get("/" + read.Secret)
	admin.do("DELETE /api/v1/tokens/"+read.Secret, nil)
	admin.as(h.request.Invite).get("/api/v1/whoami")
	s.aws.Intercept(func(awstest.Call) awstest.Fault { return awstest.Denied })
	hook{admin, read.Secret, "a guess"}.deliver("ping", nil, "X-GitHub-Delivery", h.token).refused(503, wire.CodeUnavailable, "operator")
	s.aws.Intercept(nil)
	var lists []byte
	for _, kind := range []string{"tokens", "invites", "daemons"} {
		lists = append(lists, admin.get("/api/v1/"+kind).is(http.StatusOK).body...)
	}

	for name, text := range map[string]string{"log": s.log.String(), "table": s.dump(), "lists": string(lists)} {
		if !strings.Contains(text, h.daemon.ID) {
			t.Errorf("the %s doesn't even name the host", name)
		}
		for _, secret := range []string{admin.token, read.Secret, h.token, h.request.Invite, h.request.Proof} {
			if strings.Contains(text, secret[8:40]) {
				t.Errorf("the %s holds %s", name, secret)
			}
		}
	}
	if strings.Contains(s.log.String(), "private task") || bytes.Contains(lists, []byte("hash")) {
		t.Errorf("the log holds a body, or a list a hash:\n%s\n%s", s.log, lists)
	}
}

type panicking struct{ table.Table }

func (p panicking) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	if q.Prefix == "INVITE#" {
		panic("an inner detail")
	}
	return p.Table.Range(ctx, q)
}

func TestFaultsAreLoggedAndNotShown(t *testing.T) {
	s := start(t, func(c *server.Config) { c.Table = panicking{c.Table} })
	admin := s.org("acme")
	crashed := admin.get("/api/v1/invites").refused(http.StatusInternalServerError, wire.CodeInternal, "operator")
	s.aws.Intercept(func(awstest.Call) awstest.Fault { return awstest.Denied })
	denied := admin.get("/api/v1/records").refused(http.StatusServiceUnavailable, wire.CodeUnavailable, "again")
	s.aws.Intercept(nil)
	admin.get("/api/v1/records").is(http.StatusOK)

	for cause, a := range map[string]answer{"an inner detail": crashed, "AccessDenied": denied} {
		id, logged := a.header.Get("Apigw-Requestid"), false
		for line := range strings.Lines(s.log.String()) {
			logged = logged || strings.Contains(line, id) && strings.Contains(line, `"level":"ERROR"`) && strings.Contains(line, cause)
		}
		if !logged || bytes.Contains(a.body, []byte(cause)) || !bytes.Contains(a.body, []byte(id)) {
			t.Errorf("%q: the answer is %s and the log\n%s", cause, a.body, s.log)
		}
	}
}
