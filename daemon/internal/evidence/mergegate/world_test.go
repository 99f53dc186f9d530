package mergegate

import (
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

const (
	org  = "acme"
	repo = "git.example/acme/shop"
)

var (
	known    = record.Known[string]
	terms    = Terms{Repo: repo, Guard: "go test ./...", Dir: "."}
	planeKey = recordtest.Key("plane")
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "t", "GIT_AUTHOR_EMAIL": "t@example.com", "GIT_COMMITTER_NAME": "t", "GIT_COMMITTER_EMAIL": "t@example.com",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// passingJob returns a record that meets the default terms.
func passingJob(id, tree string) record.Record {
	r := recordtest.Job(org, id)
	r.Subject.HeadTree = known(tree)
	r.Execution.Sandbox.Runtime = known(record.RuntimeNamespaces)
	r.Execution.Host.Integrity = known(record.IntegrityOK)
	return r
}

func conditions(unmet []Unmet) string {
	var names []string
	for _, u := range unmet {
		names = append(names, u.Condition)
	}
	return strings.Join(names, ",")
}

// A world is a small repository, and a gate that asks a stand-in for the control plane.
type world struct {
	*testing.T
	gate   Gate
	chain  recordtest.Chain
	docs   []canon.Object
	origin string // of its checkpoints
	// listings holds what is listed for each tree or commit.
	listings map[string][]jsontext.Value
	// findStatus, if set, answers for a search, and cut makes it hold back every record.
	findStatus int
	cut        bool
	names      wire.RepoNames
	caller     wire.Caller
	// requests counts what the gate asks for, by path.
	requests sync.Map
	// bundle answers for a job's bundle.
	bundle func(rw http.ResponseWriter, jobID string)
	// published is the control plane's key set.
	published keyset.Set
}

// newWorld makes a repository whose branch main starts at the tag base, and runs script in it.
func newWorld(t *testing.T, script string) *world {
	w := &world{T: t, origin: "countersign/" + org, chain: recordtest.Chain{Key: planeKey}, listings: map[string][]jsontext.Value{}}
	w.bundle, w.caller = w.honestBundle, wire.Caller{OrgID: org}
	routes := http.NewServeMux()
	routes.HandleFunc("/api/v1/whoami", func(rw http.ResponseWriter, _ *http.Request) { answer(rw, w.caller) })
	routes.HandleFunc("/api/v1/jobs/{id}/bundle", func(rw http.ResponseWriter, r *http.Request) { w.bundle(rw, r.PathValue("id")) })
	routes.HandleFunc("/api/v1/records", func(rw http.ResponseWriter, r *http.Request) {
		answer(rw, wire.Page{Records: w.listings[r.FormValue("tree")+r.FormValue("commit")+r.FormValue("refused")]})
	})
	routes.HandleFunc("/api/v1/records/find", w.find)
	routes.HandleFunc("/api/v1/repo-names", func(rw http.ResponseWriter, _ *http.Request) { answer(rw, w.names) })
	routes.HandleFunc(wire.KeysPath, func(rw http.ResponseWriter, _ *http.Request) { answer(rw, w.published) })
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		n, _ := w.requests.LoadOrStore(r.URL.Path, &atomic.Int64{})
		n.(*atomic.Int64).Add(1)
		routes.ServeHTTP(rw, r)
	}))
	t.Cleanup(server.Close)
	api, err := client.New(server.URL, "token")
	must(t, err)
	w.published = keyset.Set{recordtest.Public(planeKey)}
	w.gate = Gate{API: api, History: git.History{Dir: t.TempDir()}, Terms: terms, Org: org, Keys: keyset.Set{recordtest.Public(planeKey)}}
	w.sh("git init -q -b main; add base; git tag base\n" + script)
	return w
}

func (w *world) find(rw http.ResponseWriter, r *http.Request) {
	var asked wire.Find
	if err := json.UnmarshalRead(r.Body, &asked); err != nil || w.findStatus != 0 {
		problem(w.findStatus)(rw, "")
		return
	}
	if w.cut {
		answer(rw, wire.Found{Cut: asked.Keys})
		return
	}
	var found wire.Found
	for _, doc := range w.docs {
		var job record.Record
		if json.Unmarshal(doc.Bytes(), &job) != nil {
			continue
		}
		keys := []wire.Key{wire.TreeKey(job.Subject.HeadTree.Or("")), wire.PatchKey(job.Subject.Patch.Or(""))}
		for _, c := range job.Subject.Changes.Or(nil) {
			keys = append(keys, wire.FileKey(c.Path, c.Blob.Or("")), wire.FileKey(c.Path, c.Patch.Or("")))
			if job.Refused() {
				keys = append(keys, wire.FileKey(c.Path, c.OldBlob.Or("")), wire.FileKey(wire.AnyPath, c.Blob.Or("")))
			}
		}
		if slices.ContainsFunc(keys, func(key wire.Key) bool { return slices.Contains(asked.Keys, key) }) {
			found.Records = append(found.Records, doc.Bytes())
		}
	}
	answer(rw, found)
}

func answer(rw http.ResponseWriter, body any) {
	rw.Header().Set("Content-Type", wire.JSON)
	_ = json.MarshalWrite(rw, body) // the gate reports a broken answer
}

// sh runs a script in the repository. Its function add commits a new file.
func (w *world) sh(script string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", `add() { echo "$1" >"$1"; git add -A; git commit -qm "$1"; }`+"\n"+script)
	cmd.Dir, cmd.Env = w.gate.History.Dir, git.WithoutGit(os.Environ())
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) id(rev string) string { return w.sh("git rev-parse " + rev) }

// job returns a record of a job that passed at rev.
func (w *world) job(id, rev string) record.Record {
	r := passingJob(id, w.id(rev+"^{tree}"))
	r.Subject.BaseCommit, r.Subject.HeadCommit = known(w.id("base")), known(w.id(rev))
	return r
}

func (w *world) seal(draft canon.Object, listedFor string) canon.Object {
	doc := w.chain.Seal(draft)
	w.docs = append(w.docs, doc)
	w.listings[listedFor] = append(w.listings[listedFor], doc.Bytes())
	return doc
}

func (w *world) sealJob(r record.Record) canon.Object {
	doc := w.seal(recordtest.Attest(r).Doc, r.Subject.HeadTree.Or(""))
	if r.Refused() {
		w.listings[repo] = append(w.listings[repo], doc.Bytes())
	}
	return doc
}

// sealMerged seals a job, and a link which says that its commit was merged as rev.
func (w *world) sealMerged(r record.Record, rev string, edit func(*record.Merge)) {
	job := w.sealJob(r)
	m := record.Merge{
		Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID(r.JobID, 1, 7), OrgID: org},
		JobID:  r.JobID, OriginalRecordID: record.ExecutionID(r.JobID), OriginalRecordHash: record.Hash(job),
		PRURL: known("https://" + repo + "/pull/7"), MergeCommit: known(w.id(rev)),
		MergedHead: r.Subject.HeadCommit, HeadMatches: record.Known(true),
	}
	if edit != nil {
		edit(&m)
	}
	draft, err := record.Draft(m)
	must(w.T, err)
	w.seal(draft, m.MergeCommit.Or(""))
}

// claim lists a record for a tree or commit, whatever the chain holds.
func (w *world) claim(listedFor string, r any) {
	text, err := json.Marshal(r)
	must(w.T, err)
	w.listings[listedFor] = append(w.listings[listedFor], text)
}

func (w *world) honestBundle(rw http.ResponseWriter, jobID string) {
	bundle, err := w.prove(jobID)
	if err != nil {
		w.Error(err)
	}
	answer(rw, bundle)
}

func (w *world) prove(jobID string) (proof.Bundle, error) {
	var tree proof.Tree
	var stored []proof.Hash
	for _, doc := range w.docs {
		next, hashes, err := tree.Append(record.Hash(doc))
		if err != nil {
			return proof.Bundle{}, err
		}
		tree, stored = next, append(stored, hashes...)
	}
	read := tlog.HashReaderFunc(func(indexes []int64) (hashes []proof.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	bundle := proof.Bundle{Ver: proof.VerBundle}
	for i, doc := range w.docs {
		if id, _ := doc.Text("job_id"); id != jobID {
			continue
		}
		path, err := tlog.ProveRecord(tree.Size, int64(i), read)
		if err != nil {
			return bundle, err
		}
		bundle.Records = append(bundle.Records, proof.Included{Record: doc.Bytes(), Proof: path})
	}
	checkpoint, err := proof.Sign(w.origin, tree, func(text []byte) (keyset.Key, []byte, error) {
		return recordtest.Public(planeKey), ed25519.Sign(planeKey, text), nil
	})
	bundle.Checkpoint = string(checkpoint.Note)
	return bundle, err
}

func (w *world) check(revs string) (*Report, error) {
	target, err := Locate(w.Context(), w.gate.History, state.Home{}, revs, "")
	if err != nil {
		return nil, err
	}
	return w.gate.Check(w.Context(), target, func(string) string { return "" })
}

// want checks each commit's verdict, newest first. A verdict is written as its status,
// and then how it is attested or what its nearest jobs fail.
func (w *world) want(revs string, want ...string) *Report {
	w.Helper()
	report, err := w.check(revs)
	must(w.T, err)
	var got []string
	for _, v := range report.Commits {
		words := []string{string(v.Status), v.By}
		for _, job := range v.Nearest {
			words = append(words, conditions(job.Unmet))
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	if strings.Join(got, "; ") != strings.Join(want, "; ") {
		w.Errorf("got %q, want %q: %+v", got, want, report.Commits)
	}
	allAttested := true
	for _, verdict := range want {
		allAttested = allAttested && strings.HasPrefix(verdict, "attested")
	}
	if report.OK != allAttested {
		w.Errorf("ok is %v for %q", report.OK, want)
	}
	return report
}
