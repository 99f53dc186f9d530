package api

import (
	"bytes"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func (c client) newToken(scope wire.Scope) wire.Token {
	return decoded[wire.Token](c.post("/api/v1/tokens", wire.TokenRequest{Scope: scope}).is(http.StatusCreated))
}

func sameAnswer(t *testing.T, hidden, absent answer) {
	t.Helper()
	for _, a := range []answer{hidden, absent} {
		a.is(http.StatusNotFound).header.Del("Date")
		a.header.Del("Apigw-Requestid")
	}
	var x, y bytes.Buffer
	must(0, hidden.header.Write(&x))
	must(0, absent.header.Write(&y))
	if !bytes.Equal(hidden.body, absent.body) || x.String() != y.String() {
		t.Errorf("a hidden id gives\n%s%s\nand an absent one\n%s%s", &x, hidden.body, &y, absent.body)
	}
}

func TestAnotherOrgsIDsLookMissing(t *testing.T) {
	s := start(t)
	acme, rival := s.org("acme"), s.org("acme.2")
	h := acme.host()
	h.attest(h.sign("secret-job")).is(http.StatusCreated)
	invite := decoded[wire.List[wire.Invite]](acme.get("/api/v1/invites")).Items[0]

	before := s.stored()
	sameAnswer(t, rival.get("/api/v1/jobs/secret-job/record"), rival.get("/api/v1/jobs/none/record"))
	for kind, id := range map[string]string{"daemons": h.daemon.ID, "invites": invite.ID} {
		sameAnswer(t, rival.do("DELETE /api/v1/"+kind+"/"+id, nil), rival.do("DELETE /api/v1/"+kind+"/none", nil))
		if list := decoded[wire.List[any]](rival.get("/api/v1/" + kind)); len(list.Items) != 0 {
			t.Errorf("the rival lists %v", list.Items)
		}
	}
	token := decoded[wire.List[wire.Token]](acme.get("/api/v1/tokens")).Items[0]
	sameAnswer(t, rival.do("DELETE /api/v1/tokens/"+token.ID, nil), rival.do("DELETE /api/v1/tokens/none", nil))
	for _, query := range []string{"", "host=" + h.daemon.ID} {
		if _, jobs := rival.walk(query, "after"); jobs != nil {
			t.Errorf("the rival lists %q", jobs)
		}
	}
	if s.stored() != before {
		t.Error("the rival changed the table")
	}
	theirs := rival.host()
	theirs.attest(theirs.sign("secret-job")).is(http.StatusCreated)
}

func TestAHostSeesOnlyItsOwnRecords(t *testing.T) {
	admin := start(t).org("acme")
	h, other := admin.host(), admin.host()
	h.attest(h.sign("mine")).is(http.StatusCreated)
	other.attest(other.sign("theirs")).is(http.StatusCreated)

	h.get("/api/v1/jobs/mine/record").is(http.StatusOK)
	sameAnswer(t, h.get("/api/v1/jobs/theirs/record"), h.get("/api/v1/jobs/none/record"))
	if _, jobs := h.walk("host="+h.daemon.ID, "after"); !slices.Equal(jobs, []string{"mine"}) {
		t.Errorf("the host lists %q", jobs)
	}
	for _, query := range []string{"", "host=" + other.daemon.ID, "repo=example.com/a/b"} {
		h.get("/api/v1/records?"+query).refused(http.StatusForbidden, wire.CodeForbidden, "host="+h.daemon.ID)
	}
	want := wire.Caller{OrgID: "acme", Scope: wire.ScopeAttest, DaemonID: h.daemon.ID, PublicKey: h.daemon.PublicKey}
	if got := decoded[wire.Caller](h.get("/api/v1/whoami")); !reflect.DeepEqual(got, want) {
		t.Errorf("whoami says %+v", got)
	}
}

func TestEachRouteNeedsTheDescribedScope(t *testing.T) {
	admin := start(t).org("acme")
	h := admin.host()
	tokens := map[string]string{"admin": admin.token, "read": admin.newToken(wire.ScopeRead).Secret, "attest": h.token}
	k := readContract(admin)
	for route := range k.operations {
		needs := k.scopes(route)
		request := strings.NewReplacer("{id}", "none", "{seq}", "1", "{org}", "none").Replace(route) + "?host=" + h.daemon.ID
		for _, token := range []string{"", wire.TokenPrefix + "wrong"} {
			if a := admin.as(token).do(request, nil); (a.status == http.StatusUnauthorized) != (needs != nil) {
				t.Errorf("%s with the token %q: %d", route, token, a.status)
			}
		}
		for scope, token := range tokens {
			allowed := needs == nil || slices.Contains(needs, scope)
			if a := admin.as(token).do(request, nil); (a.status == http.StatusForbidden) == allowed || a.status == http.StatusUnauthorized {
				t.Errorf("%s as %s: %d", route, scope, a.status)
			}
		}
	}
}

func TestAnAttestationMustAgreeWithItsEnrolment(t *testing.T) {
	admin := start(t).org("acme")
	h, other := admin.host(), admin.host()
	impostor := h
	impostor.key = other.key
	for member, text := range map[string][]byte{
		"org_id":        h.sign("a", func(r *record.Record) { r.OrgID = "rival" }),
		"daemon_id":     h.sign("a", func(r *record.Record) { r.Execution.DaemonID = record.Known(other.daemon.ID) }),
		"daemon_pubkey": impostor.sign("a"),
		"fleet_id":      h.sign("a", func(r *record.Record) { r.Execution.FleetID = record.Text{} }),
		"mode":          h.sign("a", func(r *record.Record) { r.Execution.Mode = record.Known(record.ModeManaged) }),
	} {
		h.attest(text).refused(http.StatusForbidden, wire.CodeIdentityMismatch, member)
	}
	plain := admin.enrol(wire.InviteRequest{})
	plain.attest(plain.sign("a", func(r *record.Record) { r.Execution.Mode = record.Known(record.ModeBYOC) })).
		refused(http.StatusForbidden, wire.CodeIdentityMismatch, `"unknown"`)
	plain.attest(plain.sign("a")).is(http.StatusCreated)
}

func TestRevokedIsRefusedAsRevoked(t *testing.T) {
	s := start(t)
	admin := s.org("acme")
	h, read := admin.host(), admin.newToken(wire.ScopeRead)
	h.attest(h.sign("before")).is(http.StatusCreated)
	admin.as(read.Secret).get("/api/v1/jobs/before/record").is(http.StatusOK)

	for range 2 {
		admin.do("DELETE /api/v1/daemons/"+h.daemon.ID, nil).is(http.StatusOK)
		admin.do("DELETE /api/v1/tokens/"+read.ID, nil).is(http.StatusOK)
	}
	h.attest(h.sign("after")).refused(http.StatusUnauthorized, wire.CodeRevoked, "host was revoked")
	h.post("/api/v1/daemons", h.request).refused(http.StatusForbidden, wire.CodeRevoked, "key was revoked")
	admin.as(read.Secret).get("/api/v1/records").refused(http.StatusUnauthorized, wire.CodeRevoked, "token was revoked")
	if jobs := admin.chain(); !slices.Equal(jobs, []string{"before"}) {
		t.Errorf("the chain holds %q", jobs)
	}
	// After a leak or a restore, the log is what tells who made and revoked what.
	for route, target := range map[string]string{
		"POST /api/v1/tokens": read.ID, "DELETE /api/v1/tokens/{id}": read.ID, "DELETE /api/v1/daemons/{id}": h.daemon.ID,
	} {
		if !regexp.MustCompile(regexp.QuoteMeta(route) + `".*"token_id":"tok_\w+","target":"` + target).MatchString(s.log.String()) {
			t.Errorf("the log lacks %s of %s", route, target)
		}
	}
}

func TestAnEphemeralHostExpires(t *testing.T) {
	var skew atomic.Int64
	admin := start(t, func(c *server.Config) {
		c.Now = func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	}).org("acme")
	h := admin.enrol(wire.InviteRequest{Ephemeral: true, ExpiresIn: 3600})
	h.attest(h.sign("today")).is(http.StatusCreated)
	skew.Store(int64(24 * time.Hour))
	h.attest(h.sign("tomorrow")).refused(http.StatusUnauthorized, wire.CodeExpired, "enrol it again")
}
