package api

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// An issuer comes with the plane's clock, which moves only when a test moves it.
type issuer struct {
	*oidctest.GitHub
	ahead *atomic.Int64
}

func newIssuer(t *testing.T) issuer {
	i := issuer{oidctest.Start(), new(atomic.Int64)}
	t.Cleanup(i.Close)
	return i
}

func (i issuer) install(c *server.Config) {
	start := time.Now()
	c.Issuer, c.Now = i.URL, func() time.Time { return start.Add(time.Duration(i.ahead.Load())) }
}

func (i issuer) pass(d time.Duration) { i.ahead.Add(int64(d)) }

// A ci is acme's jobs, and the plane at an address.
type ci struct {
	issuer
	admin client
	plane string
}

var shopRule = wire.TrustRequest{Repo: oidctest.Repo, RepoID: oidctest.RepoID, FleetID: "ci", Workflow: oidctest.Workflow}

func startCI(t *testing.T) (ci, stack, wire.TrustRule) {
	github := newIssuer(t)
	s := start(t, inMemory, github.install)
	c := ci{github, s.org("acme"), s.URL}
	return c, s, decoded[wire.TrustRule](c.trust(shopRule).is(http.StatusCreated))
}

func (c ci) trust(req wire.TrustRequest) answer { return c.admin.post("/api/v1/trust-rules", req) }

func (c ci) audience(keyID string) string {
	return wire.Audience(strings.TrimPrefix(c.plane, "http://"), "acme", keyID)
}

func (c ci) spend(token, nonce string) answer {
	return c.admin.as("").post("/api/v1/identity/token", wire.IdentityTokenRequest{OrgID: "acme", IDToken: token, Nonce: nonce})
}

func (c ci) read(claims oidctest.Claims) answer { return c.spend(c.Token(c.audience(""), claims), "") }

func enrolmentWith(token string, key ed25519.PrivateKey) wire.IdentityEnrolRequest {
	encode := base64.StdEncoding.EncodeToString
	proof := ed25519.Sign(key, wire.IdentityEnrolMessage(token))
	return wire.IdentityEnrolRequest{OrgID: "acme", IDToken: token, PublicKey: encode(key[32:]), Proof: encode(proof)}
}

func (c ci) enrolment(key ed25519.PrivateKey, claims oidctest.Claims) wire.IdentityEnrolRequest {
	id := must(keyset.FromBase64(base64.StdEncoding.EncodeToString(key[32:]))).ID
	return enrolmentWith(c.Token(c.audience(id), claims), key)
}

func (c ci) enrol(req wire.IdentityEnrolRequest) answer {
	return c.admin.as("").post("/api/v1/identity/host", req)
}

func tourIdentities(c ci) {
	c.read(nil).is(http.StatusForbidden)
	other := decoded[wire.TrustRule](c.trust(wire.TrustRequest{Repo: "acme/other", RepoID: 1}).is(http.StatusCreated))
	c.admin.do("DELETE /api/v1/trust-rules/"+other.ID, nil).is(http.StatusOK)
	c.trust(shopRule).is(http.StatusCreated)
	elsewhere := shopRule
	elsewhere.FleetID = "other"
	c.trust(elsewhere).refused(http.StatusConflict, wire.CodeConflict, "in fleet ci")
	c.admin.get("/api/v1/trust-rules?limit=1").is(http.StatusOK)

	c.read(nil).is(http.StatusCreated)
	c.spend("junk", "").is(http.StatusUnauthorized)
	key := recordtest.Key("job")
	c.enrol(c.enrolment(key, nil)).is(http.StatusCreated)
	c.enrol(enrolmentWith("junk", key)).is(http.StatusUnauthorized)
	c.enrol(c.enrolment(key, oidctest.Claims{"job_workflow_ref": ""})).is(http.StatusForbidden)
	c.enrol(c.enrolment(key, oidctest.Claims{"actor": "other"})).refused(http.StatusConflict, wire.CodeConflict, "another rule, ref or actor")
}

func TestOnlyTheIssuersTokenForThisPlaneAndRepositoryGetsIn(t *testing.T) {
	c, s, _ := startCI(t)
	if c.Fetches.Load() != 0 {
		t.Error("the issuer was asked before any token came")
	}
	s.org("rival")
	now := time.Now().Unix()
	for _, wrong := range []struct {
		claims oidctest.Claims
		status int
		code   wire.Code
		cause  string
	}{
		{oidctest.Claims{"aud": "https://github.com/acme"}, 401, wire.CodeUnauthenticated, "audience must be " + c.audience("")},
		{oidctest.Claims{"aud": wire.Audience("other.example", "acme", "")}, 401, wire.CodeUnauthenticated, "audience"},
		{oidctest.Claims{"aud": strings.Replace(c.audience(""), "acme", "rival", 1)}, 401, wire.CodeUnauthenticated, "audience"},
		{oidctest.Claims{"aud": []string{c.audience(""), "other"}}, 401, wire.CodeUnauthenticated, "audience"},
		{oidctest.Claims{"iss": c.URL + "/other"}, 401, wire.CodeUnauthenticated, "as its own"},
		{oidctest.Claims{"exp": now - 3600}, 401, wire.CodeExpired, "expired"},
		{oidctest.Claims{"exp": nil}, 401, wire.CodeUnauthenticated, "refused"},
		{oidctest.Claims{"nbf": now + 3600}, 401, wire.CodeUnauthenticated, "not valid yet"},
		{oidctest.Claims{"jti": ""}, 401, wire.CodeUnauthenticated, "jti"},
		{oidctest.Claims{"repository_id": "none"}, 401, wire.CodeUnauthenticated, "repository_id"},
		{oidctest.Claims{"repository_id": "4712"}, 403, wire.CodeForbidden, "no trust rule"},
		{oidctest.Claims{"repository": "acme/store"}, 403, wire.CodeForbidden, "renamed or transferred"},
	} {
		c.read(wrong.claims).refused(wrong.status, wrong.code, wrong.cause)
		c.enrol(c.enrolment(recordtest.Key("job"), wrong.claims)).refused(wrong.status, wrong.code, wrong.cause)
	}

	key := c.Key()
	shared := jose.JSONWebKey{Key: must(x509.MarshalPKIXPublicKey(key.Public().Key)), KeyID: key.KeyID}
	good := strings.Split(c.Token(c.audience(""), nil), ".")
	for token, cause := range map[string]string{
		c.Signed(jose.SigningKey{Algorithm: jose.HS256, Key: shared}, c.audience(""), nil):   "RS256",
		c.Signed(jose.SigningKey{Algorithm: jose.PS256, Key: key}, c.audience(""), nil):      "RS256",
		base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + good[1] + ".": "RS256",
		good[0] + "." + strings.Split(c.Token(c.audience(""), nil), ".")[1] + "." + good[2]:  "did not sign",
	} {
		c.spend(token, "").refused(http.StatusUnauthorized, wire.CodeUnauthenticated, cause)
	}
	// Whoever relays a token that was made for their own address can't pass this plane off as that.
	relayed := must(http.NewRequest(http.MethodPost, s.URL+"/api/v1/identity/token",
		strings.NewReader(fmt.Sprintf(`{"org_id":"acme","id_token":%q}`, c.Token(wire.Audience("other.example", "acme", ""), nil)))))
	relayed.Host = "other.example"
	got, err := http.DefaultClient.Do(relayed)
	if err != nil {
		t.Fatal(err)
	}
	defer got.Body.Close()
	if got.StatusCode != http.StatusUnauthorized {
		t.Errorf("a relayed token got %s", got.Status)
	}
	c.read(oidctest.Claims{"repository": "Acme/Shop"}).is(http.StatusCreated)
	if strings.Contains(s.log.String(), good[0]) {
		t.Error("the log has an identity token")
	}
}

func TestAnIdentityTokenWorksOnce(t *testing.T) {
	c, _, _ := startCI(t)
	before, _ := c.admin.walk("", "after")
	token, nonce := c.Token(c.audience(""), nil), strings.Repeat("n", 16)
	first := decoded[wire.Token](c.spend(token, nonce).is(http.StatusCreated))
	if again := decoded[wire.Token](c.spend(token, nonce).is(http.StatusCreated)); again.Secret != first.Secret || again.ID != first.ID {
		t.Error("the same request got another token")
	}
	c.spend(token, "").refused(http.StatusUnauthorized, wire.CodeUnauthenticated, "only once")
	c.spend(token, nonce+"x").refused(http.StatusUnauthorized, wire.CodeUnauthenticated, "only once")

	var racers sync.WaitGroup
	var won atomic.Int64
	token = c.Token(c.audience(""), nil)
	for range 8 {
		racers.Go(func() {
			if c.spend(token, "").status == http.StatusCreated {
				won.Add(1)
			}
		})
	}
	racers.Wait()
	if won.Load() != 1 {
		t.Errorf("%d requests spent one token", won.Load())
	}

	after, _ := c.admin.walk("", "after")
	listed := decoded[wire.List[wire.Token]](c.admin.get("/api/v1/tokens")).Items
	if len(after) != len(before) || len(listed) != 1 || !slices.Equal(first.Repos, []string{"github.com/acme/shop"}) {
		t.Errorf("the chain grew by %d bytes, %d tokens are listed, and the job reads %q", len(after)-len(before), len(listed), first.Repos)
	}
	c.admin.as(first.Secret).get("/api/v1/whoami").is(http.StatusOK)
	c.pass(15 * time.Minute)
	c.admin.as(first.Secret).get("/api/v1/whoami").refused(http.StatusUnauthorized, wire.CodeExpired, "expired")
}

func TestOnlyTheRulesWorkflowEnrolsAndOnlyItsOwnKey(t *testing.T) {
	c, _, rule := startCI(t)
	key, thief := recordtest.Key("job"), recordtest.Key("thief")
	for _, workflow := range []string{
		"", strings.Replace(oidctest.Workflow, "heads/main", "pull/7/merge", 1), strings.Replace(oidctest.Workflow, "main", "Main", 1),
		oidctest.Workflow + "2", strings.Replace(oidctest.Workflow, "agent", "other", 1), strings.Replace(oidctest.Workflow, "acme", "fork", 1),
	} {
		req := c.enrolment(key, oidctest.Claims{"job_workflow_ref": workflow})
		c.enrol(req).refused(http.StatusForbidden, wire.CodeForbidden, "may not enrol")
	}
	req := c.enrolment(key, nil)
	c.enrol(enrolmentWith(req.IDToken, thief)).refused(http.StatusUnauthorized, wire.CodeUnauthenticated, "audience")
	c.enrol(enrolmentWith(c.Token(c.audience(""), nil), key)).refused(http.StatusUnauthorized, wire.CodeUnauthenticated, "audience")
	unproven := req
	unproven.Proof = c.enrolment(key, nil).Proof
	c.enrol(unproven).refused(http.StatusBadRequest, wire.CodeBadSignature, "proof")

	first := decoded[wire.Daemon](c.enrol(req).is(http.StatusCreated))
	if again := decoded[wire.Daemon](c.enrol(req).is(http.StatusCreated)); again.Token != first.Token {
		t.Error("the same request got another token")
	}
	d := decoded[wire.Daemon](c.enrol(c.enrolment(key, nil)).is(http.StatusCreated))
	if d.ID != first.ID || !d.Ephemeral || d.FleetID != "ci" {
		t.Errorf("%s came back as %s, ephemeral %t, in fleet %s", first.ID, d.ID, d.Ephemeral, d.FleetID)
	}
	c.enrol(req).refused(http.StatusUnauthorized, wire.CodeUnauthenticated, "only once")
	c.admin.as(first.Token).get("/api/v1/whoami").is(http.StatusUnauthorized)

	terms := wire.InviteRequest{FleetID: "ci", Ephemeral: true, ExpiresIn: 3600, Repos: []string{oidctest.Repo}}
	invite := decoded[wire.Invite](c.admin.post("/api/v1/invites", terms).is(http.StatusCreated)).Secret
	proof := base64.StdEncoding.EncodeToString(ed25519.Sign(key, wire.EnrolMessage(invite)))
	c.admin.as("").post("/api/v1/daemons", wire.EnrolRequest{Invite: invite, PublicKey: d.PublicKey, Proof: proof}).
		refused(http.StatusConflict, wire.CodeConflict, "by a CI job's identity")

	h := host{client: c.admin.as(d.Token), daemon: d, key: key}
	in := func(repo string) func(*record.Record) {
		return func(r *record.Record) { r.Subject.Repo = record.Known(repo) }
	}
	h.attest(h.sign("ours", in("github.com/acme/shop"))).is(http.StatusCreated)
	h.attest(h.sign("theirs", in("github.com/acme/bank"))).is(http.StatusForbidden)

	reader := c.admin.as(decoded[wire.Token](c.read(nil)).Secret)
	c.admin.do("DELETE /api/v1/trust-rules/"+rule.ID, nil).is(http.StatusOK)
	c.read(nil).is(http.StatusForbidden)
	c.trust(shopRule).is(http.StatusCreated) // a new rule revives nothing
	reader.get("/api/v1/whoami").refused(http.StatusUnauthorized, wire.CodeRevoked, rule.ID)
	h.attest(h.sign("late", in("github.com/acme/shop"))).refused(http.StatusUnauthorized, wire.CodeRevoked, rule.ID)
	if jobs := c.admin.chain(); !slices.Equal(jobs, []string{"ours"}) {
		t.Errorf("the chain has %q", jobs)
	}
}

func TestTheIssuersKeysAreFollowedAndSeldomAskedFor(t *testing.T) {
	c, _, _ := startCI(t)
	lasting := oidctest.Claims{"exp": time.Now().Add(24 * time.Hour).Unix()}
	fetched := func(want int64) {
		t.Helper()
		if got := c.Fetches.Load(); got != want {
			t.Errorf("the issuer was asked %d times, want %d", got, want)
		}
	}
	c.Away.Store(true)
	for range 3 {
		c.read(lasting).refused(http.StatusServiceUnavailable, wire.CodeUnavailable, "issuer of CI identities didn't answer")
	}
	fetched(1)
	c.Away.Store(false)
	c.pass(10 * time.Second)
	c.read(lasting).is(http.StatusCreated)
	for i := range 5 {
		unknown := c.Key()
		unknown.KeyID = fmt.Sprint(i)
		c.spend(c.Signed(jose.SigningKey{Algorithm: jose.RS256, Key: unknown}, c.audience(""), nil), "").is(http.StatusUnauthorized)
	}
	fetched(2)

	old := c.Token(c.audience(""), lasting)
	c.RolledOver.Store(true)
	c.pass(10 * time.Second)
	c.read(lasting).is(http.StatusCreated)
	c.spend(old, "").refused(http.StatusUnauthorized, wire.CodeUnauthenticated, "publishes")
	fetched(3)

	c.Away.Store(true)
	c.pass(59 * time.Minute)
	c.read(lasting).is(http.StatusCreated)
	c.pass(time.Minute)
	c.read(lasting).is(http.StatusServiceUnavailable)
}

func TestARuleCantNameAWorkflowThatOthersCouldWrite(t *testing.T) {
	c, _, rule := startCI(t)
	with := func(workflow string) answer {
		req := shopRule
		req.Workflow = strings.Replace(workflow, "~", "/.github/workflows/agent.yml", 1)
		return c.trust(req)
	}
	for workflow, cause := range map[string]string{
		"acme/shop~@refs/pull/7/merge":                      "a pull request writes",
		"acme/shop~@refs/heads/gh-readonly-queue/main/pr-7": "a pull request writes",
		"acme/shop~@main":                                   "refs/heads/BRANCH",
		"acme/shop~@refs/heads/*":                           "no wildcard",
		"acme/shop/agent.yml@refs/heads/main":               ".github/workflows",
		"other/tools~@refs/heads/main":                      "commit id",
		"":                                                  "go together",
	} {
		with(workflow).refused(http.StatusBadRequest, wire.CodeMalformed, cause)
	}
	with("acme/tools~@refs/tags/v1").is(http.StatusCreated)
	with("other/tools~@" + strings.Repeat("a", 40)).is(http.StatusCreated)
	if again := decoded[wire.TrustRule](with("ACME/shop~@refs/heads/main")); again.ID != rule.ID {
		t.Error("the same rule was made twice")
	}
	c.admin.post("/api/v1/trust-rules", map[string]any{"repo": "a/b", "repo_id": 1, "issuer": c.URL}).is(http.StatusBadRequest)
}

func TestARestoreKeepsARuleRevoked(t *testing.T) {
	inUse, backup := tabletest.NewMemory(), tabletest.NewMemory()
	github := newIssuer(t)
	on := func(items table.Table) stack {
		return start(t, github.install, func(c *server.Config) { c.Table = items })
	}
	s := on(inUse)
	c := ci{github, s.org("acme"), s.URL}
	rule := decoded[wire.TrustRule](c.trust(shopRule))
	for _, item := range must(inUse.Range(t.Context(), table.Query{PK: tenant.KeyOfOrg("acme").PK, Limit: 100})) {
		must(0, backup.Commit(t.Context(), table.Write{Item: item}))
	}
	c.admin.do("DELETE /api/v1/trust-rules/"+rule.ID, nil).is(http.StatusOK)

	restored := on(backup)
	c = ci{github, client{t: t, url: restored.URL}, restored.URL}
	c.read(nil).is(http.StatusCreated)
	must(restored.Tenants.RevokeAsIn(t.Context(), inUse, "acme"))
	c.read(nil).refused(http.StatusForbidden, wire.CodeForbidden, "no trust rule")
}
