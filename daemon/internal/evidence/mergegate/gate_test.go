package mergegate

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

func failed(r record.Record) record.Record {
	r.Verification.FinalOutcome = known("fail")
	return r
}

func TestOneGoodRecordIsEnough(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.want("HEAD", "no-record")
	w.sealJob(failed(w.job("bad", "HEAD")))
	w.want("HEAD", "unsatisfied outcome")
	good := w.sealJob(w.job("good", "HEAD"))
	job := w.want("HEAD", "attested tree").Commits[0].Job
	if job == nil || job.ID != "good" || job.Seq != 2 || job.Hash != record.Hash(good) {
		t.Errorf("got %+v", job)
	}
}

func TestOnlyTheNearestRecordsAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	for i := range 4 {
		r := failed(w.job(fmt.Sprint("far", i), "HEAD"))
		r.Verification.Dir = known("sub")
		w.sealJob(r)
	}
	w.sealJob(failed(w.job("near", "HEAD")))
	w.want("HEAD", "unsatisfied outcome outcome,dir outcome,dir")
}

func TestTurnsDoNotHideWhyATestFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	test := w.job("test", "HEAD")
	test.Verification.Dir = known("sub")
	w.sealJob(test)
	for i := range maxNearest {
		turn := w.job(fmt.Sprint("turn", i), "HEAD")
		turn.Execution.Session = record.Known(record.Session{ID: known("s")})
		turn.Execution.Workers = record.Known([]record.Worker{{}})
		w.sealJob(turn)
	}
	w.want("HEAD", "unsatisfied dir guard guard")
}

func TestEarlierJobExplainsButDoesNotAttest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "for name in 1 2 3 4 5 6; do add $name; done")
	w.sealJob(w.job("j", "base"))
	w.want("HEAD~", "no-record tree")
	w.want("HEAD", "no-record")
}

func TestLyingServerCannotAttest(t *testing.T) {
	for name, c := range map[string]struct {
		lie  func(w *world)
		want string
	}{
		"the listing hides a failure": {func(w *world) { w.sealJob(failed(w.job("j", "HEAD"))) }, "unsatisfied outcome"},
		"the listing changes a tree":  {func(w *world) { w.sealJob(w.job("j", "base")) }, "unsatisfied tree"},
		"another job's bundle": {func(w *world) {
			w.seal(recordtest.Attest(w.job("other", "HEAD")).Doc, "")
			w.bundle = func(rw http.ResponseWriter, _ string) { w.honestBundle(rw, "other") }
		}, "unsatisfied proof"},
		"another org's record": {func(w *world) {
			r := w.job("j", "HEAD")
			r.OrgID, w.origin = "other", "countersign/other"
			w.sealJob(r)
		}, "unsatisfied proof"},
		"a host that isn't pinned": {func(w *world) {
			w.sealJob(w.job("j", "HEAD"))
			w.gate.Hosts = keyset.Set{recordtest.Public(recordtest.Key("other"))}
		}, "unsatisfied proof"},
		"an unsigned record": {func(w *world) {
			w.chain.Key = nil
			w.sealJob(w.job("j", "HEAD"))
		}, "unsatisfied proof"},
		"no such bundle": {func(w *world) { w.bundle = problem(http.StatusNotFound) }, "unsatisfied proof"},
		"a conflict":     {func(w *world) { w.bundle = problem(http.StatusConflict) }, "unsatisfied proof"},
		"not sealed yet": {func(w *world) { w.bundle = problem(http.StatusAccepted) }, "unsatisfied proof"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "add work")
			c.lie(w)
			clear(w.listings)
			w.claim(w.id("HEAD^{tree}"), w.job("j", "HEAD"))
			w.want("HEAD", c.want)
		})
	}
}

func TestUnpinnedKeyGivesNoVerdict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "add work")
	w.chain.Key = recordtest.Key("other")
	w.sealJob(w.job("first", "HEAD"))
	if report, err := w.check("HEAD"); !errors.Is(err, ErrUnpinnedKey) {
		t.Errorf("got %+v, %v", report, err)
	}
	w.chain.Key = planeKey
	w.sealJob(w.job("second", "HEAD"))
	w.want("HEAD", "attested tree")
}

// Any key can sign a statement that names the pinned one, so only a link in the chain shows that it came before.
func TestPublishedStatementBringsNoEarlierKeyBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "add work")
	stolen := recordtest.Key("stolen")
	w.chain.Key = stolen
	w.sealJob(w.job("j", "HEAD"))
	w.chain.Key = planeKey
	statement := keyset.Rotation{Old: recordtest.Public(stolen).X(), New: w.published[0].X(), SignedAt: "2027-01-01T00:00:00Z"}
	statement.Signature = base64.StdEncoding.EncodeToString(ed25519.Sign(stolen, statement.Message()))
	w.published[0].Rotation = &statement
	if report, err := w.check("HEAD"); !errors.Is(err, ErrUnpinnedKey) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func problem(status int) func(http.ResponseWriter, string) {
	return func(rw http.ResponseWriter, _ string) {
		rw.Header().Set("Content-Type", wire.ProblemJSON)
		rw.WriteHeader(status)
		_ = json.MarshalWrite(rw, wire.Problem{Code: "refused"}) // the gate reports a broken answer
	}
}

func TestFailingServerGivesNoVerdict(t *testing.T) {
	for name, fail := range map[string]func(w *world){
		"an error":      func(w *world) { w.bundle = problem(http.StatusInternalServerError) },
		"a refusal":     func(w *world) { w.bundle = problem(http.StatusForbidden) },
		"a proxy's 404": func(w *world) { w.bundle = func(rw http.ResponseWriter, _ string) { http.NotFound(rw, nil) } },
		"an endless listing": func(w *world) {
			w.listings[w.id("HEAD^{tree}")] = slices.Repeat([]jsontext.Value{[]byte("{}")}, maxListed+1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "add work")
			w.sealJob(w.job("j", "HEAD"))
			fail(w)
			for _, revs := range []string{"HEAD", "base..HEAD"} {
				if report, err := w.check(revs); err == nil {
					t.Errorf("%s: got %+v", revs, report)
				}
			}
		})
	}
}

func TestTokenMustBeThePinnedOrgs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.sealJob(w.job("j", "HEAD"))
	for _, pinned := range []string{"other", ""} {
		w.gate.Org = pinned
		_, err := w.check("HEAD")
		if wrong, ok := errors.AsType[*WrongOrgError](err); !ok || *wrong != (WrongOrgError{org, pinned}) {
			t.Errorf("%q: got %v", pinned, err)
		}
	}
}

func TestRepoName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	if _, err := repoName(t.Context(), w.gate.History, "", func(string) string { return "" }); !errors.Is(err, ErrNoRepoName) {
		t.Errorf("got %v", err)
	}
	w.sh("git remote add origin git@git.example:from/remote.git")
	for _, c := range []struct{ given, actions, server, want string }{
		{want: "git.example/from/remote"},
		{actions: "o/n", want: "github.com/o/n"},
		{actions: "o/n", server: "https://ghe.example/", want: "ghe.example/o/n"},
		{given: "a/b", actions: "o/n", want: "github.com/a/b"},
		{given: "git.example:8443/a/b", want: "git.example/a/b"},
	} {
		env := map[string]string{"GITHUB_REPOSITORY": c.actions, "GITHUB_SERVER_URL": c.server}
		if got, err := repoName(t.Context(), w.gate.History, c.given, func(name string) string { return env[name] }); got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
