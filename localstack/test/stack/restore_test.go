package stack_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/dynamo"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/localstack/internal/proxytest"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A backup holds a table's items by their keys.
type backup map[string]map[string]types.AttributeValue

func (s *stack) backup() backup {
	items := backup{}
	for pages := dynamodb.NewScanPaginator(s.cloud.DynamoDB(), &dynamodb.ScanInput{TableName: &s.cloud.TableName}); pages.HasMorePages(); {
		page, err := pages.NextPage(s.Context())
		must(s.T, err)
		for _, item := range page.Items {
			items[item[dynamo.AttrPK].(*types.AttributeValueMemberS).Value+" "+item[dynamo.AttrSK].(*types.AttributeValueMemberS).Value] = item
		}
	}
	return items
}

// restore puts a backup in a new table, as DynamoDB does, and returns its name.
func (s *stack) restore(items backup) string {
	db, name := s.cloud.DynamoDB(), "restored-"+rand.Text()
	must(s.T, dynamo.Create(s.Context(), db, name))
	for _, item := range items {
		_, err := db.PutItem(s.Context(), &dynamodb.PutItemInput{TableName: &name, Item: item})
		must(s.T, err)
	}
	return name
}

// adopt runs `table adopt`, and returns also the changes of settings that it asked for.
// They are answered here, because kumo lacks some.
func (s *stack) adopt(args string, overrides ...string) (stdout, stderr, settings string, code int) {
	var mu sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("X-Amz-Target"), ".Update") {
			proxytest.To(s.cloud.URL).ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		settings += string(body)
		w.Write([]byte("{}"))
	}))
	stdout, stderr, code = s.admin("table adopt "+args, append(overrides, "AWS_ENDPOINT_URL_DYNAMODB="+front.URL)...)
	front.Close()
	return stdout, stderr, settings, code
}

// TestRestore follows docs/operator.md, from a table that DynamoDB has restored.
func TestRestore(t *testing.T) {
	s := deploy(t)
	admin, api := s.createOrg(), s.start("ApiFunction")
	host, secret := api.enrol(admin), s.webhookSecret()
	first := api.body(attest, host.Token, host.sign("first"))
	early, saved := api.body("GET /api/v1/checkpoint", admin, ""), s.backup()

	api.body(attest, host.Token, host.sign("second"))
	merge := delivery(secret, wire.EventPullRequest, mergeOf("first"))
	_, err := s.start("WebhookFunction").invoke(merge)
	must(t, err)
	late := api.body("GET /api/v1/checkpoint", admin, "")

	// The backup holds views of records that it lacks.
	_, err = s.start("SweepFunction").invoke(struct{}{})
	must(t, err)
	old := s.backup()
	for key, item := range old {
		if strings.HasPrefix(key, "VIEW#") {
			saved[key] = item
		}
	}
	name := s.restore(saved)
	stdout, stderr, settings, code := s.adopt(name)
	if code != 0 || stdout != "RestoredTableName="+name || !strings.Contains(stderr, "acme: the chain ends at seq 5") ||
		!strings.Contains(stderr, "acme: the table in use goes on to seq 8") || strings.Contains(stderr, "revoked") {
		t.Fatalf("exit %d: %s\n%s", code, stdout, stderr)
	}
	for _, want := range []string{`"AttributeName":"expires"`, `"PointInTimeRecoveryEnabled":true`, `"DeletionProtectionEnabled":true`} {
		if !strings.Contains(settings, want) || strings.Count(settings, name) != 3 {
			t.Errorf("the restored table didn't get %s: %s", want, settings)
		}
	}
	s.parameters["RestoredTableName"] = name

	api = s.start("ApiFunction")
	if hosts := api.body("GET /api/v1/host-status", admin, ""); !strings.Contains(hosts, `"through_seq":5`) {
		t.Errorf("the restored table's views give %s", hosts)
	}
	if answer, _ := api.invoke(request("GET /api/v1/jobs/second/record", admin, "")); answer.StatusCode != http.StatusNotFound {
		t.Errorf("a job from after the backup gives %d", answer.StatusCode)
	}
	api.body(attest, host.Token, host.sign("second"))
	_, err = s.start("WebhookFunction").invoke(merge)
	must(t, err)
	_, err = s.start("SweepFunction").invoke(struct{}{})
	must(t, err)
	token, stderr, code := s.admin("org token acme")
	if code != 0 {
		t.Fatal(stderr)
	}
	var page wire.Page
	must(t, json.Unmarshal([]byte(api.body("GET /api/v1/records", token, "")), &page))
	chain := ""
	for _, text := range page.Records {
		chain += string(text) + "\n"
	}
	if len(page.Records) != 9 || !strings.Contains(chain, first) || !strings.Contains(chain, "mrg_first_1_1") {
		t.Errorf("the chain is %s", chain)
	}
	for checkpoint, holds := range map[string]bool{early: true, late: false, api.body("GET /api/v1/checkpoint", token, ""): true} {
		_, err := verify.Stream(strings.NewReader(chain), verify.Options{Keys: s.publishedKeys(), Org: "acme", Checkpoint: []byte(checkpoint)})
		if holds != (err == nil) {
			t.Errorf("against %s: %v", checkpoint, err)
		}
	}
	if !reflect.DeepEqual(s.backup(), old) {
		t.Error("the table that was left has changed")
	}
}

func TestRestoreBringsBackNothingThatWasRevoked(t *testing.T) {
	s := deploy(t)
	ctx, tenants, b64 := t.Context(), s.cloud.Tenants(), base64.StdEncoding.EncodeToString
	token := func(scope wire.Scope) wire.Token {
		made, err := tenants.CreateToken(ctx, "acme", wire.TokenRequest{Scope: scope})
		must(t, err)
		return made
	}
	invite := func() wire.Invite {
		made, err := tenants.CreateInvite(ctx, "acme", wire.InviteRequest{})
		must(t, err)
		return made
	}
	key := func(n byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(append(make([]byte, 31), n)) }
	enrol := func(in *tenant.Store, invite wire.Invite, n byte) (wire.Daemon, error) {
		return in.Enrol(ctx, wire.EnrolRequest{
			Invite: invite.Secret, PublicKey: b64(key(n)[32:]), Proof: b64(ed25519.Sign(key(n), wire.EnrolMessage(invite.Secret))),
		})
	}
	daemon := func(invite wire.Invite, n byte) wire.Daemon {
		made, err := enrol(tenants, invite, n)
		must(t, err)
		return made
	}
	done := func(_ any, err error) { must(t, err) }

	onlyAdmin, err := tenants.CreateOrg(ctx, "acme")
	must(t, err)
	keptToken, leakedToken, secret := token(wire.ScopeRead), token(wire.ScopeRead), s.webhookSecret()
	keptInvite, leakedInvite, spentInvite := invite(), invite(), invite()
	keptHost, stolenHost, rekeyedHost, returnedHost := daemon(invite(), 1), daemon(invite(), 2), daemon(invite(), 3), daemon(invite(), 4)
	name := s.restore(s.backup())

	token(wire.ScopeAdmin)
	done(tenants.RevokeToken(ctx, "acme", onlyAdmin.ID))
	done(tenants.RevokeToken(ctx, "acme", leakedToken.ID))
	done(tenants.RevokeInvite(ctx, "acme", leakedInvite.ID, nil))
	done(tenants.RevokeDaemon(ctx, "acme", stolenHost.ID, &wire.Revocation{FromSeq: 3}))
	daemon(spentInvite, 5)
	daemon(invite(), 4)
	message := wire.HostKeyMessage("acme", rekeyedHost.ID, rekeyedHost.PublicKey, b64(key(6)[32:]))
	done(tenants.ReplaceKey(ctx, "acme", rekeyedHost.ID, wire.HostKeyRequest{
		PublicKey: b64(key(6)[32:]), Proof: b64(ed25519.Sign(key(6), message)), OldProof: b64(ed25519.Sign(key(3), message)),
	}))
	s.webhookSecret()

	// With one item damaged, it does all the rest and then stops.
	damaged := table.Item{Key: table.Key{PK: "ORG#acme", SK: "TOKEN#" + keptToken.ID}, Tag: "other", Data: []byte("{")}
	must(t, s.cloud.Table().Commit(ctx, table.Write{Item: damaged}))
	stdout, stderr, _, code := s.adopt(name)
	if code != 2 || stdout != "" || strings.Count(stderr, "revoked the") != 8 || !strings.Contains(stderr, "--skip-revocations") {
		t.Errorf("exit %d: %s\n%s", code, stdout, stderr)
	}
	if _, stderr, _, code := s.adopt(name+" --skip-revocations", "KIWI_TABLE=gone"); code != 0 {
		t.Fatal(stderr)
	}

	adopted := dynamo.New(s.cloud.DynamoDB(), name)
	chains := ledgertest.New(adopted, s.cloud.Ring())
	if report, err := chains.Sweep(ctx); err != nil || report.Sealed != 8 {
		t.Errorf("adopt left %d links for the sweep: %v", report.Sealed, err)
	}
	restored := tenant.New(adopted, chains)
	hosts, err := restored.Daemons(ctx, "acme", "", 10)
	must(t, err)
	for i, want := range []*wire.Revocation{nil, {FromSeq: 3}, {Retired: true}, {Retired: true}} {
		if got := hosts.Items[i].Revocation; !reflect.DeepEqual(got, want) {
			t.Errorf("host %d has the revocation %v, want %v", i, got, want)
		}
	}
	for i, token := range []string{
		keptToken.Secret, keptHost.Token, onlyAdmin.Secret, leakedToken.Secret, stolenHost.Token, rekeyedHost.Token, returnedHost.Token,
	} {
		if _, err := restored.Authenticate(ctx, token); (err == nil) != (i < 2) {
			t.Errorf("token %d: %v", i, err)
		}
	}
	for i, invite := range []wire.Invite{keptInvite, leakedInvite, spentInvite} {
		if _, err := enrol(restored, invite, byte(10+i)); (err == nil) != (i == 0) {
			t.Errorf("invite %d: %v", i, err)
		}
	}
	s.parameters["RestoredTableName"] = name
	if _, err := s.start("WebhookFunction").invoke(delivery(secret, "ping", "{}")); err == nil {
		t.Error("the replaced webhook secret works again")
	}
}

// A backup receives a commit item by item, so it may hold any part of one.
func TestRestoreRefusesPartOfACommit(t *testing.T) {
	s := deploy(t)
	admin, api := s.createOrg(), s.start("ApiFunction")
	host := api.enrol(admin)
	api.body(attest, host.Token, host.sign("first"))
	states := []backup{s.backup()}
	api.body(attest, host.Token, host.sign("sealed"))
	states = append(states, s.backup())
	s.cloud.FailKMS(true)
	api.body(attest, host.Token, host.sign("waiting"))
	s.cloud.FailKMS(false)
	states = append(states, s.backup())

	for commit, kinds := range [][]string{{"HEAD", "REC", "CLAIM"}, {"CLAIM", "INBOX"}} {
		all := 1<<len(kinds) - 1
		for mask := range all + 1 {
			items := maps.Clone(states[commit])
			for i, kind := range kinds {
				for key, item := range states[commit+1] {
					if mask>>i&1 == 1 && strings.HasPrefix(key, kind+"#") {
						items[key] = item
					}
				}
			}
			stdout, stderr, settings, code := s.adopt(s.restore(items))
			whole := mask == 0 || mask == all
			if whole != (code == 0) || !whole && (stdout+settings != "" || !strings.Contains(stderr, "org acme has")) {
				t.Errorf("with %03b of %q: exit %d: %s\n%s", mask, kinds, code, stdout, stderr)
			}
		}
	}
	delete(states[1], "REC#acme#1 -")
	for org, want := range map[string]int{"other": 2, "acme": 0} {
		if _, stderr, _, code := s.adopt(s.restore(states[1]) + " --allow-damaged " + org); code != want {
			t.Errorf("with %s allowed to be damaged: exit %d: %s", org, code, stderr)
		}
	}
	for name, want := range map[string]string{
		s.restore(nil): "holds no org", "missing": "check the name", s.cloud.TableName: "not the one in use",
		"arn:aws:dynamodb:us-east-1:000000000000:table/" + s.cloud.TableName: "not its ARN",
	} {
		if _, stderr, _, code := s.adopt(name); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("exit %d: %s; want %q", code, stderr, want)
		}
	}
}

// Damage need not change how many items there are.
func TestRestoreRefusesAlteredItems(t *testing.T) {
	s := deploy(t)
	api := s.start("ApiFunction")
	host := api.enrol(s.createOrg())
	for job := range 35 { // more than are read at once
		api.body(attest, host.Token, host.sign(strconv.Itoa(job)))
	}
	if _, stderr, _, code := s.adopt(s.restore(s.backup())); code != 0 {
		t.Fatal(stderr)
	}
	const head, second = "HEAD#acme -", "REC#acme#6 -"
	data := func(items backup, key string) *[]byte {
		return &items[key]["data"].(*types.AttributeValueMemberB).Value
	}
	alter := func(key, after string) func(backup) {
		return func(items backup) {
			_, rest, _ := bytes.Cut(*data(items, key), []byte(after))
			if rest[0] == 'a' {
				rest[0] = 'b'
			} else {
				rest[0] = 'a'
			}
		}
	}
	for what, damage := range map[string]func(backup){
		"a record's text":      alter(second, "https://"),
		"a record's signature": alter(second, `"sig":"`),
		"a record's hash":      alter(second, `"hash":"sha256:`),
		"a tree hash":          alter(second, `"tree":["`),
		"the head's signature": alter(head, `"sig":"`),
		"the head's frontier":  alter(head, `"frontier":["`),
		"a record's place":     func(items backup) { *data(items, second) = *data(items, "REC#acme#1 -") },
	} {
		items := s.backup()
		damage(items)
		name := s.restore(items)
		if stdout, stderr, settings, code := s.adopt(name); code != 2 || stdout+settings != "" || !strings.Contains(stderr, "earlier time") {
			t.Errorf("with %s altered: exit %d: %s\n%s", what, code, stdout, stderr)
		}
		if _, stderr, _, code := s.adopt(name + " --allow-damaged acme"); code != 0 {
			t.Errorf("with %s altered, and allowed to be: %s", what, stderr)
		}
	}
	s.cloud.FailKMS(true)
	if _, stderr, _, code := s.adopt(s.restore(s.backup())); code != 2 || strings.Contains(stderr, "earlier time") {
		t.Errorf("with KMS down: exit %d: %s", code, stderr)
	}
}

// After the deployment, the operator's shell still names the old table as the one in use.
func TestRestoreLeavesALiveTableAlone(t *testing.T) {
	s := deploy(t)
	// kumo sets deletion protection only at a table's creation.
	like, err := s.cloud.DynamoDB().DescribeTable(t.Context(), &dynamodb.DescribeTableInput{TableName: &s.cloud.TableName})
	must(t, err)
	s.cloud.TableName = "live"
	_, err = s.cloud.DynamoDB().CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: &s.cloud.TableName, AttributeDefinitions: like.Table.AttributeDefinitions, KeySchema: like.Table.KeySchema,
		BillingMode: types.BillingModePayPerRequest, DeletionProtectionEnabled: new(true),
	})
	must(t, err)
	s.createOrg()
	s.webhookSecret()
	old := s.restore(s.backup())
	s.webhookSecret()
	before := s.backup()
	_, stderr, settings, code := s.adopt(s.cloud.TableName, "KIWI_TABLE="+old)
	if code != 2 || settings != "" || !strings.Contains(stderr, "deletion protection") {
		t.Errorf("exit %d: %s", code, stderr)
	}
	if !reflect.DeepEqual(s.backup(), before) {
		t.Error("the live table has changed")
	}
}

func TestRestoreSaysWhenRevocationsAreLost(t *testing.T) {
	s := deploy(t)
	s.createOrg()
	_, stderr, _, code := s.adopt(s.restore(s.backup()), "KIWI_TABLE="+s.restore(nil))
	if code != 2 || !strings.Contains(stderr, "--skip-revocations") {
		t.Errorf("with the table in use emptied: exit %d: %s", code, stderr)
	}
}
