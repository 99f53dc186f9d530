package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// jobs follows a search to its end, one job a page.
func (c client) jobs(query string) string {
	c.t.Helper()
	var ids []string
	for before := ""; ; {
		page := decoded[wire.Jobs](c.get("/api/v1/jobs?limit=1&" + query + before).is(http.StatusOK))
		for _, text := range page.Records {
			ids = append(ids, decoded[record.Record](answer{t: c.t, body: text}).JobID)
		}
		if page.Next == nil {
			return strings.Join(ids, " ")
		}
		before = "&before=" + record.Known(*page.Next).String()
	}
}

func TestJobsAreFoundByWhatPeoplePaste(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h, other := admin.host(), admin.host()
	const shop, vault, pull = "github.com/acme/shop", "git.example/acme/vault", "https://github.com/acme/shop/pull/7"
	commit := strings.Repeat("0123abcd", 5)
	ended := func(outcome, head, url string) func(*record.Record) {
		return func(r *record.Record) {
			r.Verification.FinalOutcome, r.Subject.HeadCommit, r.Delivery.PRURL = record.Known(outcome), record.Known(head), record.Known(url)
		}
	}
	h.attest(h.sign("job-1", inRepo(shop), task("Fix the Café's\r\ntotal"), ended("pass", commit, pull))).is(http.StatusCreated)
	h.attest(h.sign("fix", inRepo(vault), task("Tidy src/main.go"), ended("fail", "", ""))).is(http.StatusCreated)
	other.attest(other.sign("job-12", inRepo(shop+"s"), task("Fix it, defaced"), ended("fail", "", pull+"0"))).is(http.StatusCreated)

	for pasted, want := range map[string]string{
		"total CAFÉ": "job-1", "fix": "job-12 fix job-1", "defaced": "job-12", "src/main.go": "fix", "fix nothing": "", "job-1": "job-1",
		"0123": "job-1", "0123ABC": "job-1", commit: "job-1", "0123abce": "", "https://github.com/acme/shop/commit/" + commit: "job-1",
		pull: "job-1", pull + "/files?w=1#top": "job-1", pull + "/": "job-1", "github.com/acme/shop/pull/70": "job-12",
		"https://plane.example/#/jobs/fix?q=a": "fix", "ACME/shop": "job-1", "acme/vault": "fix", "acme/vault tidy": "fix",
		pull + ".diff": "job-1", "(" + pull + ").": "job-1", "[#7](" + pull + ")": "job-1", "acme/shop#7": "job-1", "acme/shop#8": "",
		"http://www.github.com/acme/shop/pull/7": "job-1", "acme/shop@0123abc": "job-1", "0123abc,": "job-1", "Fix the Caf…": "job-1",
		other.daemon.ID: "job-12", "github.com/acme/shop/commit/0123abcd": "job-1", "www.github.com/acme/shop": "job-1",
		"git@github.com:acme/shop.git": "job-1", " https://github.com/Acme/shop/tree/main ": "job-1",
		"ssh://git@git.example:22/acme/vault": "fix",
	} {
		if got := admin.jobs("q=" + url.QueryEscape(pasted)); got != want {
			t.Errorf("%q finds %q, want %q", pasted, got, want)
		}
	}
	reader := admin.reader(shop)
	for query, want := range map[string][3]string{
		"since=1h":            {"job-12 fix job-1", "job-1", "fix job-1"},
		"until=1h":            {},
		"outcome=failed":      {"job-12 fix", "", "fix"},
		"q=job-12":            {"job-12", "", ""},
		"repo=acme/shop":      {"job-1", "job-1", "job-1"},
		"host=" + h.daemon.ID: {"fix job-1", "job-1", "fix job-1"},
	} {
		if got := [3]string{admin.jobs(query), reader.jobs(query), h.jobs(query)}; got != want {
			t.Errorf("by %s the admin, a limited token and a host find %q, want %q", query, got, want)
		}
	}
	reader.get("/api/v1/jobs?repo=acme/vault").refused(http.StatusForbidden, wire.CodeForbidden, "reads only")
	h.get("/api/v1/jobs?host="+other.daemon.ID).refused(http.StatusForbidden, wire.CodeForbidden, "its own")
	for query, cause := range map[string]string{
		"outcome=bad": "one of", "since=soon": "not a date", "since=1h&until=2h": "not before", "q=%ff": "UTF-8",
		"q=https://example.com": "not of a job", "q=" + strings.Repeat("a+", 33): "at most 32",
	} {
		admin.get("/api/v1/jobs?"+query).refused(http.StatusBadRequest, wire.CodeMalformed, cause)
	}
}

func TestAJobIsListedWithItsMergeAndFoundByIt(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	admin.host().deliverPull(1)
	admin.hook().send(merged(t, 1)).recorded(true)
	link := admin.awaitLink(1)
	page := decoded[wire.Jobs](admin.get("/api/v1/jobs?q=" + link.MergeCommit.String()[:7]).is(http.StatusOK))
	if len(page.Records) != 1 || len(page.Merges) != 1 || decoded[record.Merge](answer{t: t, body: page.Merges[0]}).Seq != link.Seq {
		t.Errorf("the merge commit finds %d jobs and %d merges, want the job and its link", len(page.Records), len(page.Merges))
	}
}

func TestAPullRequestFindsTheJobsThatItsNewestVerdictNames(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h, ci := admin.host(), admin.host()
	const shop, vault = "github.com/acme/shop", "github.com/acme/vault"
	for _, job := range [][2]string{{"dropped", shop}, {"turn", shop}, {"secret", vault}, {"unrelated", shop}} {
		h.attest(h.sign(job[0], inRepo(job[1]))).is(http.StatusCreated)
	}
	judge := func(id, fleet string, jobs ...string) {
		v := decoded[record.Verdict](answer{t: t, body: ci.verdict(shop, exampleHead, "")})
		v.RecordID, v.Gate.Fleets, v.Jobs = v.RecordID+id, record.Known([]string{fleet}), record.Known(jobs)
		ci.attest(must(record.AttestVerdict(v, ci.key))).is(http.StatusCreated)
	}
	judge("1", ci.daemon.FleetID, "dropped")
	judge("2", ci.daemon.FleetID, "turn", "secret")
	judge("3", "another", "unrelated")
	query := "q=" + url.QueryEscape(pullURL(1))
	got := [4]string{admin.jobs(query), admin.reader(shop).jobs(query), admin.reader(vault).jobs(query), h.jobs(query)}
	if want := [4]string{"secret turn", "turn", "", ""}; got != want {
		t.Errorf("the admin, tokens for each repository and a host find %q, want %q", got, want)
	}
	for _, blind := range []client{admin.reader(vault), h.client} {
		if page := decoded[wire.Jobs](blind.get("/api/v1/jobs?" + query)); len(page.Verdicts) > 0 {
			t.Errorf("a token that can't read the verdict got %s", page.Verdicts)
		}
	}
}

func TestAHostListsOnlyItsOwnRecordsOfACommitOrRepository(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h, other := admin.host(), admin.host()
	atHead := func(r *record.Record) {
		r.Subject.HeadCommit, r.Subject.Repo = record.Known(exampleHead), record.Known("example.com/a/b")
	}
	h.attest(h.sign("mine", atHead)).is(http.StatusCreated)
	h.attest(h.sign("elsewhere")).is(http.StatusCreated)
	other.attest(other.sign("theirs", atHead)).is(http.StatusCreated)
	for _, filter := range []string{"&commit=" + exampleHead, "&repo=example.com/a/b"} {
		if _, jobs := h.walk("host="+h.daemon.ID+filter, "after"); strings.Join(jobs, " ") != "mine" {
			t.Errorf("%s gave %q, want only the host's own match", filter, jobs)
		}
	}
	h.get("/api/v1/records?commit=" + exampleHead).is(http.StatusForbidden)
	h.get("/api/v1/records?commit=" + exampleHead + "&host=" + other.daemon.ID).is(http.StatusForbidden)
}

type failingSigner struct {
	signer.Signer
	down atomic.Bool
}

func (s *failingSigner) Sign(ctx context.Context, message []byte) (keyset.Key, []byte, error) {
	if s.down.Load() {
		return keyset.Key{}, nil, errors.New("the key doesn't answer")
	}
	return s.Signer.Sign(ctx, message)
}

func TestAListOfJobsVouchesForNoHostThatARevocationMayConcern(t *testing.T) {
	key := new(failingSigner)
	admin := start(t, inMemory, func(c *server.Config) { key.Signer, c.Ring.Signer = c.Ring.Signer, key }).org("acme")
	standing, revoked, pending, ofInvite := admin.host(), admin.host(), admin.host(), admin.host()
	for _, h := range []host{standing, revoked, pending, ofInvite} {
		h.attest(h.sign("job-" + h.daemon.ID)).is(http.StatusCreated)
	}
	unrevoked := func() []string { return decoded[wire.Jobs](admin.get("/api/v1/jobs").is(http.StatusOK)).UnrevokedHosts }
	admin.do("DELETE /api/v1/daemons/"+revoked.daemon.ID, nil).is(http.StatusOK)
	if got := unrevoked(); len(got) != 3 {
		t.Errorf("with one of four hosts revoked, the list vouches for %v", got)
	}
	key.down.Store(true)
	if d := decoded[wire.Daemon](admin.do("DELETE /api/v1/daemons/"+pending.daemon.ID, nil)); !d.Revocation.Unsealed {
		t.Fatal("the revocation was sealed")
	}
	admin.do("DELETE /api/v1/invites/"+ofInvite.daemon.InviteID+"?from_seq=1", nil)
	if got := unrevoked(); len(got) != 1 || got[0] != standing.daemon.ID {
		t.Errorf("the list vouches for %v, want %s", got, standing.daemon.ID)
	}
}
