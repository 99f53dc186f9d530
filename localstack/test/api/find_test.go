package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/localstack/internal/oidctest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const findPath = "/api/v1/records/find"

// find returns the sorted ids of the records found. A verdict's names its host, so it is given as "verdict".
func (c client) find(keys ...wire.Key) string {
	c.t.Helper()
	var ids []string
	for _, text := range decoded[wire.Found](c.post(findPath, wire.Find{Keys: keys}).is(http.StatusOK)).Records {
		id := decoded[record.Header](answer{t: c.t, body: text}).RecordID
		if strings.HasPrefix(id, "vdt_") {
			id = "verdict"
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func (h host) verdict(repo, head, patch string) []byte {
	v := record.Verdict{
		Header: record.Header{OrgID: h.daemon.OrgID, RecordID: "vdt_" + h.daemon.ID + "_1"},
		Repo:   record.Known(repo), PRURL: record.Known(pullURL(1)), OK: record.Known(true),
		Base: record.Known(head), Head: record.Known(head), Patch: record.Known(patch),
	}
	v.Execution.Identity = record.Identity{
		DaemonID: record.Known(h.daemon.ID), FleetID: record.Known(h.daemon.FleetID), Mode: record.Known(h.daemon.Mode),
	}
	return must(record.AttestVerdict(v, h.key))
}

// startWithLedger also returns a second ledger over the plane's table, as the webhook's function has.
func startWithLedger(t *testing.T, adjust ...func(*server.Config)) (s stack, chains *ledger.Ledger) {
	s = start(t, append(adjust, func(c *server.Config) {
		c.Table = tabletest.NewMemory()
		chains = ledgertest.New(c.Table, c.Ring)
	})...)
	return s, chains
}

func TestEachTokenFindsWhatItMayRead(t *testing.T) {
	s, chains := startWithLedger(t)
	admin := s.org("acme")
	h, other := admin.host(), admin.host()
	commit, tree, blob, patch := strings.Repeat("c", 40), strings.Repeat("e", 40), strings.Repeat("b", 40), canon.Digest(nil)
	work := func(r *record.Record) {
		r.Subject.HeadCommit, r.Subject.HeadTree, r.Subject.Patch = record.Known(commit), record.Known(tree), record.Known(patch)
		r.Subject.Changes = record.Known([]record.Change{
			{Path: "a.go", Status: record.StatusAdded, Blob: record.Known(blob)},
			{Path: "gone.go", Status: record.StatusDeleted, OldBlob: record.Known(blob), Patch: record.Known(patch)},
		})
	}
	h.attest(h.sign("shop", inRepo(shopRepo), work)).is(http.StatusCreated)
	other.attest(other.sign("vault", inRepo(vaultRepo), work)).is(http.StatusCreated)
	other.attest(other.verdict(shopRepo, commit, patch)).is(http.StatusCreated)
	push := record.Forge{
		Header: record.Header{Ver: record.VerForge, OrgID: "acme", RecordID: "frg_github_1_push_1"},
		Event:  record.EventPush, Repo: record.Known(shopRepo), RepoID: record.Known[int64](1),
		Push: record.Known(record.Push{Before: record.Known(blob), After: record.Known(commit)}),
	}
	must(0, chains.Append(t.Context(), "acme", must(ledger.Forge(push)))[0].Err)

	reader, rival := admin.reader(shopRepo), s.org("rival")
	jobs := [3]string{"ver_shop ver_vault", "ver_shop", "ver_shop"}
	for key, want := range map[wire.Key][3]string{
		wire.TreeKey(tree):             jobs,
		wire.FileKey("a.go", blob):     jobs,
		wire.FileKey("gone.go", patch): jobs,
		wire.FileKey("gone.go", blob):  {},
		wire.TreeKey(commit):           {},
		wire.PatchKey(patch):           {"ver_shop ver_vault verdict", "ver_shop verdict", "ver_shop"},
		wire.CommitKey(commit):         {push.RecordID + " ver_shop ver_vault verdict", push.RecordID + " ver_shop verdict", "ver_shop"},
	} {
		if got := [3]string{admin.find(key, key), reader.find(key), h.find(key)}; got != want || rival.find(key) != "" {
			t.Errorf("by %s the admin, a limited token and a host find %q, want %q; another org %q", key, got, want, rival.find(key))
		}
	}
	for query, want := range map[string]int{"": 3, "repo=" + shopRepo: 3, "pr=" + pullURL(1): 1} {
		if _, listed := reader.walk(query, "after"); len(listed) != want {
			t.Errorf("a limited token lists %d records by %q, want %d", len(listed), query, want)
		}
	}
	limited := admin.enrol(wire.InviteRequest{Repos: []string{vaultRepo}})
	limited.attest(limited.verdict(shopRepo, commit, patch)).refused(http.StatusForbidden, wire.CodeIdentityMismatch, "only for")
	admin.chain()

	most := slices.Repeat([]wire.Key{wire.PatchKey(patch)}, wire.MaxKeys)
	admin.find(most...)
	for _, keys := range [][]wire.Key{nil, append(most, most[0])} {
		admin.post(findPath, wire.Find{Keys: keys}).refused(http.StatusBadRequest, wire.CodeMalformed, "1 to 500 keys")
	}
	for _, key := range []wire.Key{"", "commit:abc", wire.TreeKey(strings.ToUpper(tree)), "repo:" + shopRepo, "host:a"} {
		admin.post(findPath, wire.Find{Keys: []wire.Key{most[0], key}}).refused(http.StatusBadRequest, wire.CodeMalformed, "keys[1]")
	}
}

func TestACIJobReadsUnderEarlierNamesAndPersonalForks(t *testing.T) {
	github := newIssuer(t)
	s, chains := startWithLedger(t, github.install)
	c := ci{github, s.org("acme"), s.URL}
	c.trust(wire.TrustRequest{Repo: "acme/old", RepoID: oidctest.RepoID}).is(http.StatusCreated)
	rule := decoded[wire.TrustRule](c.trust(shopRule).is(http.StatusCreated))
	forge, _, _ := strings.Cut(rule.Repo, "/")
	h, tree := c.admin.host(), strings.Repeat("e", 40)
	for job, name := range map[string]string{
		"own": oidctest.Repo, "old": "acme/old", "fork": "ana/shop", "vault": "acme/vault", "offered": "partner/secret", "known": "bo/tool",
	} {
		h.attest(h.sign(job, inRepo(forge+"/"+name), func(r *record.Record) { r.Subject.HeadTree = record.Known(tree) })).is(http.StatusCreated)
	}
	c.trust(wire.TrustRequest{Repo: "bo/tool", RepoID: 7}).is(http.StatusCreated)
	for _, pull := range [][2]string{{"ana/shop", "Ana"}, {"acme/vault", "acme"}, {"partner/secret", "eve"}, {"bo/tool", "bo"}} {
		seen := ledger.Sighting{RepoID: rule.RepoID, Repo: rule.Repo, At: time.Now(), Fork: forge + "/" + pull[0], Author: pull[1]}
		must(0, chains.NoteNames(t.Context(), "acme", seen))
	}
	expect := func(records, earlier string) {
		t.Helper()
		job := c.admin.as(decoded[wire.Token](c.read(nil).is(http.StatusCreated)).Secret)
		names := decoded[wire.RepoNames](job.get("/api/v1/repo-names?repo=" + rule.Repo).is(http.StatusOK))
		if got := job.find(wire.TreeKey(tree)); got != records || fmt.Sprint(names.Earlier) != earlier || len(names.Forks) != 4 {
			t.Errorf("the job reads %q and is told %+v, want %q and %s", got, names, records, earlier)
		}
		job.get("/api/v1/repo-names?repo="+forge+"/acme/vault").refused(http.StatusForbidden, wire.CodeForbidden, "reads only")
	}
	expect("ver_fork ver_old ver_own", "["+forge+"/acme/old]")
	c.trust(wire.TrustRequest{Repo: "acme/OLD", RepoID: 8}).is(http.StatusCreated)
	expect("ver_fork ver_own", "[]")
}
