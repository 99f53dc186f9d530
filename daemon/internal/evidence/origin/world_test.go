package origin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

const (
	org  = "acme"
	repo = "git.example/acme/shop"
	fork = "git.example/ann/shop"
)

// prelude makes a repository with two files of 40 lines, and a branch. `job ID SCRIPT` prints what a host would see of a job.
const prelude = `
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_EDITOR=true
export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com
put() { sed "$2s/.*/$3/" "$1" >.git/put; cat .git/put >"$1"; }
ci() { git add -A; git commit -qm "${1:-work}"; }
snap() { git add -A; git write-tree; }
job() { began="$(git rev-parse HEAD) $(snap)"; eval "$2"; echo "JOB $1 $began $(git rev-parse HEAD) $(snap) $(git merge-base main HEAD)"; }
onmain() { git checkout -q main; eval "$1"; ci "on main"; git checkout -q work; }
squash() { git reset -q --soft "$(git merge-base main HEAD)"; ci squashed; }
rebase() { git rebase -q main; }
git init -q --template= -b main; git config maintenance.auto false
seq -f 'a%g' 40 >a; seq -f 'b%g' 40 >b; ci base; git checkout -qb work
`

// A world is a repository's history with its jobs, and a stand-in for the control plane.
type world struct {
	*testing.T
	dir   string
	chain recordtest.Chain
	index map[wire.Key][]jsontext.Value
	// cut are the keys for which a search gives nothing but a warning.
	cut   []wire.Key
	finds int
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newWorld runs a script and seals its jobs, which edit may alter. Then it drops every object that a fresh clone would lack.
func newWorld(t *testing.T, script string, edit func(*record.Record)) *world {
	w := &world{T: t, dir: t.TempDir(), chain: recordtest.Chain{Key: recordtest.Key("plane")}, index: map[wire.Key][]jsontext.Value{}}
	out := w.sh(prelude + script)
	objects, err := git.History{Dir: w.dir}.Objects(t.Context())
	must(t, err)
	defer objects.Close()
	for line := range strings.Lines(out) {
		if seen, isJob := strings.CutPrefix(line, "JOB "); isJob {
			r := w.describe(objects, strings.Fields(seen))
			if edit != nil {
				edit(&r)
			}
			w.seal(r)
		}
	}
	w.sh("git clone -q --template= --bare --no-local . .git/fresh")
	w.dir += "/.git/fresh"
	return w
}

func (w *world) sh(script string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = w.dir, git.WithoutGit(os.Environ())
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) describe(objects *git.Objects, seen []string) record.Record {
	diff := func(from, to string) ([]git.Change, []git.FilePatch) {
		before, beforeErr := objects.Tree(from)
		after, afterErr := objects.Tree(to)
		changes, err := before.Diff(after)
		must(w.T, cmp.Or(beforeErr, afterErr, err))
		patches, err := git.History{Dir: w.dir}.Patches(w.Context(), before, after, changes)
		must(w.T, err)
		return changes, patches
	}
	known := record.Known[string]
	id, baseCommit, baseTree, headCommit, headTree, reviewed := seen[0], seen[1], seen[2], seen[3], seen[4], seen[5]
	r := recordtest.Job(org, id)
	r.Subject = record.Subject{
		Repo: known(repo), BaseCommit: known(baseCommit), BaseTree: known(baseTree), HeadTree: known(headTree), ReviewedCommit: known(reviewed),
	}
	if head, _ := objects.Tree(headCommit); head.ID == headTree {
		r.Subject.HeadCommit = known(headCommit)
	}
	changes, patches := diff(baseTree, headTree)
	listed, paths := []record.Change{}, []string{}
	for i, c := range changes {
		paths = append(paths, record.QuotePath(c.Path))
		listed = append(listed, record.Change{
			Path: paths[i], Status: record.StatusModified, OldBlob: known(c.Old.ID), Blob: known(c.New.ID), Patch: known(patches[i].Digest),
		})
	}
	r.Subject.Changes, r.Subject.FilesTouched = record.Known(listed), record.Known(paths)
	r.Subject.FilesTouchedCount = record.Known(int64(len(paths)))
	if earlier, _ := objects.Diff(reviewed, baseTree); len(earlier) > 0 {
		r.Subject.EarlierFiles, r.Subject.EarlierFilesCount = record.Known(git.Paths(earlier)), record.Known(int64(len(earlier)))
		_, patches = diff(reviewed, headTree)
	}
	r.Subject.Patch = known(git.PatchDigest(patches))
	return r
}

func (w *world) seal(r record.Record) {
	text, s := w.chain.Seal(recordtest.Attest(r).Doc).Bytes(), r.Subject
	keys := []wire.Key{wire.TreeKey(s.HeadTree.String()), wire.CommitKey(s.HeadCommit.String()), wire.PatchKey(s.Patch.String())}
	keys = append(keys, wire.Key(r.JobID))
	changes := s.Changes.Or(nil)
	for _, c := range changes[:min(len(changes), wire.IndexedFiles)] {
		keys = append(keys, wire.FileKey(c.Path, c.Blob.String()), wire.FileKey(c.Path, c.Patch.String()))
		if r.Refused() {
			keys = append(keys, wire.FileKey(c.Path, c.OldBlob.String()), wire.FileKey(wire.AnyPath, c.Blob.String()))
		}
	}
	for _, key := range keys {
		w.index[key] = append(w.index[key], text)
	}
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	rw.Header().Set("Content-Type", wire.JSON)
	if job, ok := strings.CutPrefix(r.URL.Path, "/api/v1/jobs/"); ok {
		_, _ = rw.Write(w.index[wire.Key(path.Dir(job))][0])
		return
	}
	if id := r.FormValue("doubting"); id != "" {
		_ = json.MarshalWrite(rw, wire.Page{Records: w.index[wire.Key(id)]})
		return
	}
	if r.Method == http.MethodGet {
		_ = json.MarshalWrite(rw, wire.Page{Records: w.index[wire.TreeKey(r.FormValue("tree"))]})
		return
	}
	w.finds++
	var find wire.Find
	if err := json.UnmarshalRead(r.Body, &find); err != nil {
		w.Error(err)
	}
	var found wire.Found
	for _, key := range find.Keys {
		if slices.Contains(w.cut, key) {
			found.Cut = append(found.Cut, key)
		} else {
			found.Records = append(found.Records, w.index[key]...)
		}
	}
	_ = json.MarshalWrite(rw, found) // the tracer reports a broken answer
}

func (w *world) try() (*Trace, error) {
	server := httptest.NewServer(w)
	defer server.Close()
	api, err := client.New(server.URL, "token")
	must(w.T, err)
	trust := verify.Options{Org: org, Keys: keyset.Set{recordtest.Public(recordtest.Key("plane"))}}
	tracer := Tracer{API: api, History: git.History{Dir: w.dir}, Trust: trust, Repos: []string{repo, fork}, Fleets: []string{"ci"}}
	return tracer.Trace(w.Context(), "main", git.Commit{ID: "work"})
}

func (w *world) trace() *Trace {
	w.Helper()
	trace, err := w.try()
	must(w.T, err)
	return trace
}

func ids(records []*record.Record) (ids []string) {
	for _, r := range records {
		ids = append(ids, r.JobID)
	}
	return ids
}

// origins writes each commit's origin and jobs, oldest first.
func origins(trace *Trace) string {
	var commits []string
	for _, c := range trace.Commits {
		commits = append(commits, strings.TrimSpace(fmt.Sprint(c.Origin, " ", strings.Join(ids(c.Jobs), " "))))
	}
	return strings.Join(commits, "; ")
}
