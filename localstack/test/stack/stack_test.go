package stack_test

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/api"
	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/wire"
)

const lambda = "AWS::Serverless::Function"

func TestFunctionsAndRoutes(t *testing.T) {
	doc := template(t)
	mains, err := os.ReadDir(root + "/functions/cmd")
	must(t, err)
	var ids []string
	for _, main := range mains {
		ids = append(ids, strings.ToUpper(main.Name()[:1])+main.Name()[1:]+"Function")
	}
	sameSet(t, "functions", slices.Collect(maps.Keys(doc.resources(lambda))), ids)

	served := map[string][]string{
		"ApiFunction":     append(api.Routes(), "HttpApi"), // with no path: the $default route
		"KeysFunction":    api.KeysRoutes(),
		"SweepFunction":   {"rate(1 minute)"},
		"WebhookFunction": api.WebhookRoutes(),
	}
	for id, properties := range doc.resources(lambda) {
		var routes []string
		for _, event := range properties.at("Events").members() {
			switch event = event.at("Properties"); {
			case event.at("ApiId").Value != "HttpApi":
				routes = append(routes, event.at("Schedule").Value)
			case event.at("Path").Value == "":
				routes = append(routes, "HttpApi")
			default:
				routes = append(routes, event.at("Method").Value+" "+event.at("Path").Value)
			}
		}
		sameSet(t, id+" routes", routes, served[id])
	}
}

func TestAScheduledRunIsNeverRepeated(t *testing.T) {
	for id, properties := range template(t).resources(lambda) {
		for _, event := range properties.at("Events").members() {
			got := properties.at("EventInvokeConfig").String()
			if event.at("Type").Value != "HttpApi" && got != "[MaximumRetryAttempts 0 MaximumEventAgeInSeconds 60]" {
				t.Errorf("%s is invoked asynchronously, with EventInvokeConfig %q", id, got)
			}
		}
	}
}

func TestWhatIsKept(t *testing.T) {
	resources := template(t).at("Resources")
	for path, want := range map[string]string{
		"Table.DeletionPolicy":                                   "Retain",
		"Table.UpdateReplacePolicy":                              "Retain",
		"Table.Properties.DeletionProtectionEnabled":             "true",
		"Table.Properties.PointInTimeRecoverySpecification":      "[PointInTimeRecoveryEnabled true]",
		"Table.Properties.TimeToLiveSpecification.AttributeName": dynamo.AttrExpires,
		"Table.Properties.KeySchema": "[[AttributeName " + dynamo.AttrPK + " KeyType HASH] " +
			"[AttributeName " + dynamo.AttrSK + " KeyType RANGE]]",
		"FirstSigningKey.DeletionPolicy":      "Retain",
		"FirstSigningKey.UpdateReplacePolicy": "Retain",
		"FirstSigningKey.Properties.KeySpec":  "ECC_NIST_EDWARDS25519",
		"WebhookKey.DeletionPolicy":           "Retain",
		"WebhookKey.UpdateReplacePolicy":      "Retain",
		"WebhookKey.Properties.KeySpec":       "SYMMETRIC_DEFAULT",
	} {
		if got := resources.at(path).String(); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

// TestSettings finds the settings that a function reads by spoiling each in turn.
func TestSettings(t *testing.T) {
	s := deploy(t)
	known := settingsInSource(t)
	delete(known, signer.EnvSigningKey) // the stack signs with KMS instead
	delete(known, signer.EnvAdopt)      // and has always had a key
	probes := map[string]any{
		"ApiFunction":     request("GET /api/v1/records", s.createOrg(), ""),
		"KeysFunction":    request("GET "+wire.KeysPath, "", ""),
		"SweepFunction":   struct{}{},
		"WebhookFunction": delivery(s.webhookSecret(), "ping", "{}"),
	}
	for id := range s.template.resources(lambda) {
		_, err := s.start(id).invoke(probes[id])
		must(t, err)
		var read []string
		for name := range known {
			if _, err := s.start(id, name+"=! !").invoke(probes[id]); err != nil {
				read = append(read, name)
			}
		}
		sameSet(t, id+" settings", slices.Collect(maps.Keys(s.variables(id))), read)
	}
}

func settingsInSource(t *testing.T) map[string]bool {
	source, literal, names := os.DirFS(root+"/functions"), regexp.MustCompile(`"(KIWI_\w+)"`), map[string]bool{}
	must(t, fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, path)
		for _, match := range literal.FindAllSubmatch(text, -1) {
			names[string(match[1])] = true
		}
		return err
	}))
	return names
}

// TestPermissions works every route and the sweep, then compares each role with the calls made.
func TestPermissions(t *testing.T) {
	s, github := deploy(t), oidctest.Start()
	defer github.Close()
	functions := map[string]*function{}
	for id := range s.template.resources(lambda) {
		functions[id] = s.start(id, settings.EnvIssuer+"="+github.URL, settings.EnvIssuerHost+"="+ciHost)
	}
	_, err := functions["KeysFunction"].invoke(request("GET "+wire.KeysPath, "", ""))
	must(t, err)
	workEveryRoute(functions["ApiFunction"], functions["WebhookFunction"], github)
	s.orphan("ver_gone")
	_, err = functions["SweepFunction"].invoke(struct{}{})
	must(t, err)

	for id, properties := range s.template.resources(lambda) {
		f, logs := functions[id], properties.at("LoggingConfig.LogGroup").target()
		f.stop()
		scope := map[string]string{"dynamodb": tableARN, "kms": currentKey, "logs": "!GetAtt " + logs + ".Arn"}
		scope["kms:Encrypt"], scope["kms:Decrypt"] = webhookKey, webhookKey
		var used []string
		for _, action := range append(f.actions, "logs:CreateLogStream", "logs:PutLogEvents") {
			service, _, _ := strings.Cut(action, ":")
			used = append(used, action+" on "+cmp.Or(scope[action], scope[service]))
		}
		sameSet(t, id+" permissions", s.granted(properties.at("Role").target()), used)
	}
	if actions := functions["KeysFunction"].actions; !slices.Equal(actions, []string{"kms:GetPublicKey"}) {
		t.Errorf("the keys function may only read the public key, and used %q", actions)
	}
}

// ciHost is the name by which CI jobs reach the stack.
const ciHost = "countersign.example.com"

// orphan leaves a pointer to nothing, which makes the next sealer set a record aside and log an error.
func (s *stack) orphan(id string) {
	item := table.Item{Key: table.Key{PK: "INBOX#0", SK: "acme#0000000000000000001#" + id}}
	must(s.T, s.cloud.Table().Commit(s.Context(), table.Write{Item: item}))
}

func (s *stack) granted(role string) (grants []string) {
	properties := s.template.at("Resources." + role + ".Properties")
	if properties.at("ManagedPolicyArns").Kind != 0 {
		s.Errorf("%s has managed policies, which this test can't see into", role)
	}
	for _, policy := range properties.at("Policies").list() {
		for _, statement := range policy.at("PolicyDocument.Statement").list() {
			if statement.at("Effect").Value != "Allow" || len(statement.members()) != 3 {
				s.Errorf("%s has a statement that is not a plain Allow: %s", role, statement)
			}
			for _, action := range statement.at("Action").list() {
				grants = append(grants, action.Value+" on "+statement.at("Resource").String())
			}
		}
	}
	return grants
}

// workEveryRoute calls each route with success, and leaves one attestation for the sweep.
func workEveryRoute(f, webhook *function, github *oidctest.GitHub) {
	var worked []string
	call := func(route, id, token string, body, into any) int {
		f.Helper()
		text, raw := body.([]byte)
		if !raw && body != nil {
			text, _ = json.Marshal(body)
		}
		answer, err := f.invoke(request(strings.NewReplacer("{id}", id, "{seq}", id).Replace(route), token, string(text)))
		if err != nil {
			f.Fatalf("%s: %v", route, err)
		}
		if into != nil {
			must(f.T, json.Unmarshal([]byte(answer.Body), into))
		}
		worked = append(worked, strings.Split(route, "?")[0])
		return answer.StatusCode
	}
	var (
		token  wire.Token
		invite wire.Invite
	)
	admin, key, b64 := f.createOrg(), ed25519.NewKeyFromSeed(make([]byte, 32)), base64.StdEncoding.EncodeToString
	host := host{t: f.T, key: key}
	call("POST /api/v1/tokens", "", admin, wire.TokenRequest{Scope: wire.ScopeAdmin}, &token)
	call("POST /api/v1/invites", "", admin, wire.InviteRequest{Ephemeral: true, ExpiresIn: 3600}, &invite)
	for _, route := range []string{
		"POST /api/v1/webhook-secret", "DELETE /api/v1/webhook-secret", "GET /openapi.json", "GET /api/v1/openapi.json",
	} {
		call(route, "", admin, nil, nil)
	}
	proof := ed25519.Sign(key, wire.EnrolMessage(invite.Secret))
	call("POST /api/v1/daemons", "", "", wire.EnrolRequest{Invite: invite.Secret, PublicKey: b64(key[32:]), Proof: b64(proof)}, &host.Daemon)
	for _, job := range []struct {
		id     string
		status int
	}{{"sealed", 201}, {"waiting", 202}} {
		f.cloud.FailKMS(job.status == 202)
		if status := call(attest, "", host.Token, []byte(host.sign(job.id)), nil); status != job.status {
			f.Fatalf("the %s job got %d, want %d", job.id, status, job.status)
		}
	}
	f.cloud.FailKMS(false)
	next := ed25519.NewKeyFromSeed([]byte(strings.Repeat("n", 32)))
	message := wire.HostKeyMessage("acme", host.ID, host.PublicKey, b64(next[32:]))
	call("POST /api/v1/host-key", "", host.Token, wire.HostKeyRequest{
		PublicKey: b64(next[32:]), Proof: b64(ed25519.Sign(next, message)), OldProof: b64(ed25519.Sign(key, message)),
	}, nil)
	var rule wire.TrustRule
	call("POST /api/v1/trust-rules", "", admin,
		wire.TrustRequest{Repo: oidctest.Repo, RepoID: oidctest.RepoID, FleetID: "ci", Workflow: oidctest.Workflow}, &rule)
	runner := ed25519.NewKeyFromSeed([]byte(strings.Repeat("r", 32)))
	public, err := keyset.New(runner[32:])
	must(f.T, err)
	identity := github.Token(wire.Audience(ciHost, "acme", public.ID), nil)
	for route, body := range map[string]any{
		"POST /api/v1/identity/token": wire.IdentityTokenRequest{OrgID: "acme", IDToken: github.Token(wire.Audience(ciHost, "acme", ""), nil)},
		"POST /api/v1/identity/host": wire.IdentityEnrolRequest{
			OrgID: "acme", IDToken: identity, PublicKey: public.Base64(), Proof: b64(ed25519.Sign(runner, wire.IdentityEnrolMessage(identity))),
		},
	} {
		if status := call(route, "", "", body, nil); status != 201 {
			f.Errorf("%s got %d", route, status)
		}
	}
	for _, path := range []string{
		"overview",
		"jobs/{id}/record", "jobs/{id}/bundle", "checkpoint", "inclusion?seq=1&size=1", "consistency?from=1&to=1",
		"jobs?q=a",
		"records", "hosts", "whoami", "tokens", "invites", "daemons", "trust-rules", "repo-names?repo=github.com/acme/shop",
		"host-status",
	} {
		call("GET /api/v1/"+path, "sealed", admin, nil, nil)
	}
	call("POST /api/v1/records/find", "", admin, wire.Find{Keys: []wire.Key{wire.TreeKey(strings.Repeat("a", 40))}}, nil)
	for path, id := range map[string]string{"tokens": token.ID, "invites": invite.ID, "daemons": host.ID, "trust-rules": rule.ID} {
		call("DELETE /api/v1/"+path+"/{id}", id, admin, nil, nil)
	}
	workWebhook(webhook)
	var merged wire.Changes
	call("GET /api/v1/changes?since=2000-01-01", "", admin, nil, &merged)
	if len(merged.Changes) == 0 {
		f.Fatal("the webhook's merge is not among the changes")
	}
	call("GET /api/v1/changes/{seq}", fmt.Sprint(merged.Changes[0].Seq), admin, nil, nil)
	for _, route := range api.Routes() {
		if !slices.Contains(worked, route) {
			f.Errorf("call %s in workEveryRoute, so that the permissions it needs are checked", route)
		}
	}
}

// workWebhook delivers a review and a merge, seals that from the inbox, and leaves another for the sweep.
func workWebhook(f *function) {
	const event = `{"action":"closed","repository":{"id":1},"review":{"id":1,"state":"approved","author_association":"MEMBER"},
		"pull_request":{"number":%d,"merged":true,"html_url":"https://example.com/sealed"}}`
	secret := f.webhookSecret()
	deliver := func(name string, number int, kmsDown bool) {
		f.cloud.FailKMS(kmsDown)
		defer f.cloud.FailKMS(false)
		_, err := f.invoke(delivery(secret, name, fmt.Sprintf(event, number)))
		must(f.T, err)
	}
	deliver(wire.EventReview, 1, false)
	deliver(wire.EventPullRequest, 1, true)
	f.orphan("ver_lost")
	// A slow delivery leaves the sealing to others, so it may take more than one.
	for tries := 0; tries < 20 && !slices.Contains(f.actions, "dynamodb:ConditionCheckItem"); tries++ {
		deliver(wire.EventPullRequest, 1, false)
	}
	deliver(wire.EventPullRequest, 2, true)
}

// Lambda keeps 100 of an account's concurrency unreserved, and a new account has fewer than that.
func TestADefaultDeploymentFitsAnyAccount(t *testing.T) {
	doc, reserved := template(t), 0
	if doc.at("Conditions.Reserving").String() != "!Equals [!Ref ReserveConcurrency true]" ||
		doc.at("Parameters.ReserveConcurrency.Default").Value != "false" {
		t.Error("concurrency is reserved by default")
	}
	for id, properties := range doc.resources(lambda) {
		if value := properties.at("ReservedConcurrentExecutions"); value.Kind != 0 {
			var n int
			if _, err := fmt.Sscanf(value.String(), "!If [Reserving %d !Ref AWS::NoValue]", &n); err != nil {
				t.Errorf("%s reserves %s", id, value)
			}
			reserved += n
		}
	}
	text := doc.at("Parameters.ReserveConcurrency.Description").Value
	if !strings.Contains(text, fmt.Sprint(" ", reserved, " ")) || !strings.Contains(text, fmt.Sprint(" ", reserved+100, " ")) {
		t.Errorf("the functions reserve %d, and the parameter says: %s", reserved, text)
	}
}
