package api

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const shopRepo, vaultRepo = "github.com/acme/shop", "github.com/acme/vault"

func inRepo(name string) func(*record.Record) {
	return func(r *record.Record) { r.Subject.Repo = record.Known(name) }
}

func (c client) reader(repos ...string) client {
	c.t.Helper()
	request := wire.TokenRequest{Scope: wire.ScopeRead, Repos: repos}
	return c.as(decoded[wire.Token](c.post("/api/v1/tokens", request).is(http.StatusCreated)).Secret)
}

func TestAHostIsHeldToItsOwnerAndRepositories(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h := admin.enrol(wire.InviteRequest{Owner: "@ana", Repos: []string{"git@github.com:Acme/Shop.git"}})
	ownedBy := func(who string) func(*record.Record) {
		return func(r *record.Record) { r.Execution.Owner = record.Known(who) }
	}
	h.attest(h.sign("owned", inRepo(shopRepo), ownedBy("gh:ana"))).is(http.StatusCreated)
	h.attest(h.sign("released", inRepo(shopRepo))).is(http.StatusCreated)
	h.attest(h.sign("a", inRepo(shopRepo), ownedBy("gh:bo"))).refused(http.StatusForbidden, wire.CodeIdentityMismatch, `"gh:ana"`)
	for _, name := range []string{vaultRepo, shopRepo + "-2", shopRepo + "/x", "example.com/acme/shop", record.Unknown} {
		h.attest(h.sign("b", inRepo(name))).refused(http.StatusForbidden, wire.CodeIdentityMismatch, "only for github.com/Acme/Shop")
	}
	results := h.attestMany(bytes.Join([][]byte{h.sign("c", inRepo(vaultRepo)), h.sign("d", inRepo(shopRepo))}, []byte("\n")))
	if results[0].Status != http.StatusForbidden || results[1].Status != http.StatusCreated {
		t.Errorf("a batch got %+v", results)
	}
	identity := record.Identity{DaemonID: record.Known(h.daemon.ID)}
	head := record.Host{AuditSeq: record.Known[int64](1), AuditHead: record.Known("sha256:" + strings.Repeat("a", 64))}
	h.attest(must(record.AttestAnchor("acme", identity, head, h.key))).is(http.StatusCreated)

	nobodys := admin.host()
	nobodys.attest(nobodys.sign("e", ownedBy("gh:ana"))).refused(http.StatusForbidden, wire.CodeIdentityMismatch, "execution.owner")
	admin.chain()
}

func TestALimitedTokenReadsOnlyItsRepositories(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h, id := admin.host(), strings.Repeat("a", 40)
	alike := func(r *record.Record) {
		r.Subject.HeadTree, r.Subject.HeadCommit, r.Delivery.PRURL = record.Known(id), record.Known(id), record.Known(pullURL(1))
		r.Execution.Host.Integrity = record.Known(record.IntegrityFailed)
	}
	for i, repo := range []string{vaultRepo, shopRepo, record.Unknown, "github.com/ACME/shop", vaultRepo, vaultRepo} {
		h.attest(h.sign(fmt.Sprint("job", i), inRepo(repo), alike)).is(http.StatusCreated)
	}
	reader := admin.reader("acme/shop", "https://github.com/acme/docs/pull/3")
	if who := decoded[wire.Caller](reader.get("/api/v1/whoami")); !slices.Equal(who.Repos, []string{shopRepo, "github.com/acme/docs"}) {
		t.Errorf("whoami says %+v", who)
	}
	filters := []string{
		"", "&tree=" + id, "&commit=" + id, "&pr=" + pullURL(1), "&host=" + h.daemon.ID, "&repo=" + shopRepo, "&refused=" + shopRepo,
	}
	for _, filter := range filters {
		_, up := reader.walk("limit=1"+filter, "after")
		_, down := reader.walk("limit=1&order=desc"+filter, "before")
		if fmt.Sprint(up, down) != "[job1 job3] [job3 job1]" {
			t.Errorf("%q gave %v and %v", filter, up, down)
		}
		if page := decoded[wire.Page](reader.get("/api/v1/records?limit=2" + filter)); page.Next != nil {
			t.Errorf("the last page of %q tells that others follow", filter)
		}
	}
	for _, route := range []string{"/record", "/bundle"} {
		reader.get("/api/v1/jobs/job1" + route).is(http.StatusOK)
		absent := reader.get("/api/v1/jobs/none" + route).is(http.StatusNotFound)
		for _, job := range []string{"job0", "job2"} {
			if got := reader.get("/api/v1/jobs/" + job + route).is(http.StatusNotFound); !bytes.Equal(got.body, absent.body) {
				t.Errorf("%s%s differs from a job that isn't there: %s", job, route, got.body)
			}
		}
	}
	for _, path := range []string{
		"hosts", "host-status",
		"records?admin=actions", "records?repo=" + vaultRepo, "records?refused=" + vaultRepo, "records?refused=unknown",
	} {
		reader.get("/api/v1/"+path).refused(http.StatusForbidden, wire.CodeForbidden, "reads only the records of "+shopRepo)
	}
}

func TestAMergeIsReadWithItsJob(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h, github := admin.host(), admin.hook()
	for n, repo := range []string{shopRepo, vaultRepo, record.Unknown} {
		delivered := func(r *record.Record) { r.Delivery.PRURL = record.Known(pullURL(n + 1)) }
		h.attest(h.sign(fmt.Sprint("job", n), inRepo(repo), delivered)).is(http.StatusCreated)
		github.send(merged(t, n+1)).recorded(true)
		admin.awaitLink(n + 1)
	}
	reader := admin.reader(shopRepo, "Codertocat/Hello-World") // whose pull requests they are
	_, jobs := reader.walk("", "after")
	slices.Sort(jobs)
	// The three merges' forge records name no job.
	if len(reader.links(1)) != 1 || len(reader.links(2)) != 0 || !slices.Equal(jobs, []string{"", "", "", "job0", "job0"}) {
		t.Errorf("it lists %q", jobs)
	}
}
