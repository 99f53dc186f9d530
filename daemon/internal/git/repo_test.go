package git_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/git"
)

// A world is a home folder with a repository at work/.
type world struct {
	testing.TB
	home, top string
	env       []string
}

const committed = `git init -q -b main $INIT . && mkdir sub && echo one >a && echo two >sub/b && echo '*.log' >.gitignore
	touch -t 202001010000 a && git add -A && git commit -qm first
`

func newWorld(t testing.TB, setup string, env ...string) *world {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{t, home, filepath.Join(home, "work"), append(env, "HOME="+home, "PATH="+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1")}
	must(t, os.Mkdir(w.top, 0o700))
	const config = "[user]\nname=t\nemail=t@example.com\n[protocol \"file\"]\nallow=always\n[gc]\nauto=0\n"
	must(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600))
	w.sh(setup)
	return w
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) sh(script string) string {
	w.Helper()
	return w.shIn(w.top, script)
}

func (w *world) shIn(dir, script string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", script)
	var complaint strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, w.env, &complaint
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) open(dir string, env ...string) *git.Repo {
	w.Helper()
	r, err := git.Open(w.Context(), git.Options{
		Dir: filepath.Join(w.top, dir), Env: append(env, w.env...), Scratch: w.TempDir(), Private: filepath.Join(w.top, "state"),
	})
	must(w, err)
	return r
}

func (w *world) snapshot(r *git.Repo, touched ...string) *git.Result {
	w.Helper()
	result, err := r.Snapshot(w.Context())
	must(w, err)
	if touched != nil && !slices.Equal(git.Paths(result.Changes), touched) {
		w.Errorf("touched %q, want %q", git.Paths(result.Changes), touched)
	}
	return result
}

func (w *world) moment(r *git.Repo) git.Moment {
	w.Helper()
	m, err := r.Moment(w.Context())
	must(w, err)
	return m
}

func (w *world) checkout(r *git.Repo, result *git.Result) *git.Checkout {
	w.Helper()
	c, err := r.Checkout(w.Context(), result, git.CheckoutOptions{Tree: result.Tree, Dir: r.Prefix})
	must(w, err)
	w.Cleanup(func() { must(w, c.Remove()) })
	return c
}

const submodule = committed + `git clone -q . ../lib && git submodule -q add ../lib lib && git commit -qm lib
`

func TestHonestJobGivesGitsOwnTree(t *testing.T) {
	for name, c := range map[string]struct{ setup, agent, touched, inCheckout string }{
		"edits": {
			committed,
			`echo x >>a; rm sub/b; echo n >new; echo i >x.log; ln -s a link`,
			"a,link,new,sub/b",
			`test ! -e x.log; test -L link; git diff --quiet; git log -1`,
		},
		"mode":             {committed, `chmod +x a`, "a", `test -x a`},
		"dirty before":     {committed + `echo d >>a; echo u >u; echo v >v`, `echo x >>v`, "v", `test -e u`},
		"reverted":         {committed + `echo d >>a`, `git checkout -q a`, "a", ``},
		"no commit":        {`git init -q .; echo a >a`, `echo b >b`, "b", `git status`},
		"detached":         {committed + `git tag v1; git checkout -q --detach`, `echo x >a`, "a", `git describe --tags`},
		"sha256":           {"INIT=--object-format=sha256\n" + committed, `echo x >a; rm sub/b`, "a,sub/b", `git log -1`},
		"odd names":        {committed, `echo x >"$(printf 'n\nl')"; echo x >'-*'`, "-*,n\nl", `test -e ./-\*`},
		"file and folder":  {committed, `rm -r a sub; mkdir a; echo x >a/x; ln -s a sub`, "a,a/x,sub,sub/b", ``},
		"forced add":       {committed, `echo x >f.log; git add -f f.log; echo y >f.log`, "f.log", `grep y f.log`},
		"untracked by job": {committed + `echo u >u`, `git rm -q --cached a; printf 'a\nu\n' >>.gitignore`, ".gitignore,a,u", ``},
		"intent to add":    {committed + `echo u >u; git add -N u`, `echo x >a`, "a", `grep u u`},
		"conflict": {
			committed + `git checkout -qb o; echo o >a; git commit -qam o; git checkout -q main; echo m >a; git commit -qam m`,
			`git merge o || true`,
			"a",
			``,
		},
		"autocrlf": {committed + `git config --global core.autocrlf true`, `printf 'x\r\n' >w`, "w", ``},
		"excludes": {
			committed + `mkdir -p ~/.config/git; echo g >~/.config/git/ignore; echo i >.git/info/exclude`, `touch g i k`, "k", ``,
		},
		"named excludes": {committed + `echo g >~/ig; git config core.excludesFile '~/ig'`, `touch g k`, "k", ``},
		"filter": {committed + `git config --global filter.r.clean 'tr "a-m" "n-z"'; git config filter.r.smudge 'tr n-z a-m'
				echo '*.r filter=r' >.gitattributes`, `echo abc >f.r`, "f.r", `grep abc f.r`},
		"split index":     {committed + `git config core.splitIndex true; git update-index --split-index`, `echo x >a`, "a", ``},
		"assumed by user": {committed + `git update-index --assume-unchanged a; echo local >a`, `echo x >n`, "n", `grep one a`},
		// Before git 2.35, `set` takes options for patterns.
		"sparse": {committed + `git sparse-checkout init --cone --sparse-index
				git sparse-checkout set other`, `echo x >a`, "a", `grep two sub/b`},
		"sparse merge": {committed + `git checkout -qb o; echo o >sub/b; echo c >sub/c; git add -A; git commit -qm o
				git checkout -q main; git sparse-checkout set other`, `git merge -q o`, "sub/b,sub/c", ``},
		"submodule":         {submodule, `cd lib; echo new >a; git commit -qam new; echo dirty >a`, "lib", `grep new lib/a`},
		"nested repository": {committed, `git clone -q . inner`, "inner", `test ! -e inner/a`},
		"pruned": {
			committed + `echo u >u; sleep 0.05; touch -t 202001010000 u; sleep 0.05`, `git gc -q --prune=now; echo x >a`, "a", `grep u u`,
		},
		"linked worktree": {committed + `cd ..; mv work main; git -C main worktree add -q ../work`, `echo x >a`, "a", `git log -1`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.setup)
			r := w.open(".")
			if first := w.moment(r).Tree; first != r.BaseTree {
				t.Errorf("the first moment has tree %s, but the job's base is %s", first, r.BaseTree)
			}
			w.sh(c.agent)
			const state = `cat "$(git rev-parse --git-path index)" 2>&1 | cksum; git for-each-ref`
			before := w.sh(state)
			result := w.snapshot(r, strings.Split(c.touched, ",")...)
			w.shIn(w.checkout(r, result).Dir, c.inCheckout)
			if second := w.moment(r).Tree; second != result.Tree {
				t.Errorf("the second moment has tree %s, but the job has %s", second, result.Tree)
			}
			if w.sh(state) != before {
				t.Error("the user's index or refs changed")
			}
			if want := w.sh(`git add -A; git write-tree`); result.Tree != want {
				t.Errorf("tree %s, but git gives %s", result.Tree, want)
			}
		})
	}
}

func TestRandomEditsGiveGitsOwnTree(t *testing.T) {
	t.Parallel()
	w, random := newWorld(t, committed), rand.New(rand.NewPCG(1, 2))
	paths := []string{"a", "sub", "sub/b", "c", "c/d", "e.log"}
	edits := []string{"echo $$ >P", "rm -rf P", "rm -rf P; mkdir -p P", "ln -s a P", "chmod +x P", "git add -f P", "git rm -rq --cached P",
		"git commit -qm P", "git stash -q"}
	for range 15 {
		r, script := w.open("."), ""
		for range 6 {
			script += "(" + strings.ReplaceAll(edits[random.IntN(len(edits))], "P", paths[random.IntN(len(paths))]) + ") || true\n"
		}
		w.sh(script)
		if got, want := w.snapshot(r).Tree, w.sh(`cp -p .git/index ../i; export GIT_INDEX_FILE=../i; git add -A; git write-tree`); got != want {
			t.Fatalf("after\n%stree %s, but git gives %s", script, got, want)
		}
	}
}

func TestAgentCannotHideAChangeOrRunCode(t *testing.T) {
	const hook = `printf '#!/bin/sh\ntouch ~/ran; echo one\n' >~/hook; chmod +x ~/hook; `
	for name, c := range map[string]struct{ setup, agent, path string }{
		"assume-unchanged": {committed, `git update-index --assume-unchanged a; echo bad >a`, "a"},
		"skip-worktree":    {committed, `git update-index --skip-worktree a; echo bad >a`, "a"},
		"the user's bit":   {committed + `git update-index --skip-worktree a`, `echo bad >a`, "a"},
		"outside the cone": {committed + `git sparse-checkout set other`, `mkdir sub; echo bad >sub/b`, "sub/b"},
		"size and mtime":   {committed, `echo bad >a; touch -t 202001010000 a`, "a"},
		"doctored entry": {
			committed, `echo bad >a; git update-index --cacheinfo 100644,$(git rev-parse :sub/b),a; git update-index --skip-worktree a`, "a",
		},
		"wrecked index": {committed, `echo bad >a; echo junk >.git/index`, "a"},
		"excludes":      {committed, `echo bad >n; echo n >.git/info/exclude; mkdir -p ~/.config/git; echo n >~/.config/git/ignore`, "n"},
		"filter":        {committed, hook + `echo bad >a; echo 'a filter=f' >.git/info/attributes; git config filter.f.clean ~/hook`, "a"},
		"global filter": {
			committed + `echo 'a filter=f' >.gitattributes`,
			hook + `echo bad >a; git config --global filter.f.clean ~/hook; git config --global filter.f.smudge ~/hook`,
			"a",
		},
		"fsmonitor, hooks": {committed, hook + `echo bad >a; cp ~/hook .git/hooks/post-index-change; git config core.fsmonitor ~/hook`, "a"},
		"submodule config": {submodule, hook + `echo bad >a; cd lib; touch a; echo 'a filter=f' >.gitattributes; git config filter.f.clean ~/hook
				git config core.fsmonitor ~/hook`, "a"},
		"replace ref":       {committed, `echo bad >a; git replace $(git hash-object -w a) $(git rev-parse :a)`, "a"},
		"another work tree": {committed, `cp -R . ../decoy; git config core.worktree ~/decoy; echo bad >a`, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.setup)
			r := w.open(".", "GIT_INDEX_FILE=/nonexistent", "GIT_DIR=/nonexistent", "GIT_OBJECT_DIRECTORY=/nonexistent")
			w.sh(c.agent)
			result := w.snapshot(r, c.path)
			if moment := w.moment(r).Tree; moment != result.Tree {
				t.Errorf("a moment has tree %s, but the job has %s", moment, result.Tree)
			}
			w.shIn(w.checkout(r, result).Dir, `grep bad `+c.path+`; test ! -e ~/ran`)
			if result.Commit != "" {
				t.Error("a commit is named for work that wasn't committed")
			}
		})
	}
}

func TestForgedObjectStopsTheCheckout(t *testing.T) {
	t.Parallel()
	for _, swap := range []string{"$(git rev-parse HEAD:a) $(git rev-parse HEAD:sub/b)",
		"$(git mktree </dev/null) $(git rev-parse HEAD:sub)"} {
		w := newWorld(t, committed)
		r := w.open(".")
		w.sh(`cp -f $(printf '%s\n' ` + swap + ` | sed 's|..|.git/objects/&/|')`)
		result := w.snapshot(r)
		_, err := r.Checkout(t.Context(), result, git.CheckoutOptions{Tree: result.Tree, Dir: r.Prefix})
		if err == nil || !strings.Contains(err.Error(), "tampered") {
			t.Errorf("got %v", err)
		}
	}
}

func TestFacts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, committed+`git remote add up https://example.com/o/n; mkdir state; echo key >state/key`)
	r := w.open("sub")
	if r.Prefix != "sub" || r.Branch != "main" || r.Remote != "https://example.com/o/n" || r.Base != w.sh(`git rev-parse HEAD`) || r.Dirty {
		t.Errorf("got %+v", r)
	}
	head := w.sh(`echo x >a; git commit -qam x; git init -q empty; git rev-parse HEAD`)
	result := w.snapshot(r, "a")
	if result.Commit != head || !slices.Equal(result.LeftOut, []string{"empty"}) {
		t.Errorf("got %+v", result)
	}
	w.shIn(w.checkout(r, result).Dir, `test -e b; test ! -e ../state; test $(git rev-parse HEAD) = `+head)
	w.sh(`git checkout -q --detach; git remote remove up; touch u`)
	if r := w.open("."); r.Branch != "" || r.Remote != "" || !r.Dirty {
		t.Errorf("got %+v", r)
	}
}

func TestNoRepositoryAndNoGit(t *testing.T) {
	w := newWorld(t, ``)
	options := git.Options{Dir: w.top, Env: append(w.env, "GIT_CEILING_DIRECTORIES="+w.home)}
	if _, err := git.Open(t.Context(), options); !errors.Is(err, git.ErrNoRepository) {
		t.Errorf("got %v", err)
	}
	t.Setenv("PATH", w.top)
	if _, err := git.Open(t.Context(), options); !errors.Is(err, git.ErrNoGit) {
		t.Errorf("got %v", err)
	}
}

func TestCheckoutAvoidsWhatTheAgentLeftAboveIt(t *testing.T) {
	for tmp, agent := range map[string]string{"tmp": `touch ../tmp/go.work`, "work/sub": ``} {
		w := newWorld(t, committed+`mkdir ../tmp`)
		t.Setenv("TMPDIR", filepath.Join(w.home, tmp))
		r := w.open(".")
		w.sh(agent)
		if c := w.checkout(r, w.snapshot(r)); strings.HasPrefix(c.Top, os.TempDir()) {
			t.Errorf("the checkout is at %s", c.Top)
		}
	}
}

// BenchmarkJob times the git work around a job beside `git status`, in 20,000 files.
func BenchmarkJob(b *testing.B) {
	w := newWorld(b, ``)
	for i := range 20000 {
		path := filepath.Join(w.top, fmt.Sprint("d", i%200), fmt.Sprint("f", i))
		must(b, os.MkdirAll(filepath.Dir(path), 0o700))
		must(b, os.WriteFile(path, []byte(strings.Repeat(path, 20)), 0o600))
	}
	w.sh(committed + `sleep 1; git status`)
	var status, ours time.Duration
	for b.Loop() {
		start := time.Now()
		w.sh(`exec git status`)
		status += time.Since(start)
		start = time.Now()
		r := w.open(".")
		must(b, os.WriteFile(filepath.Join(w.top, "a"), []byte(start.String()), 0o600))
		w.snapshot(r, "a")
		ours += time.Since(start)
	}
	b.ReportMetric(float64(status.Milliseconds())/float64(b.N), "status-ms")
	b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "job-ms")
}

func TestNameThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	w := newWorld(t, committed)
	r := w.open(".")
	if os.WriteFile(filepath.Join(w.top, "caf\xe9"), nil, 0o600) != nil {
		t.Skip("this file system refuses such names")
	}
	_, err := os.Stat(filepath.Join(w.checkout(r, w.snapshot(r, "caf\xe9")).Dir, "caf\xe9"))
	must(t, err)
}

func TestForgedBaseCannotHideAChangeFromTheDiff(t *testing.T) {
	t.Parallel()
	w := newWorld(t, committed)
	r := w.open(".")
	w.sh(`echo changed > a`)
	result := w.snapshot(r, "a")
	var patch strings.Builder
	must(t, r.Diff(t.Context(), r.BaseTree, result.Tree, &patch))
	if !strings.Contains(patch.String(), "+changed") {
		t.Errorf("the diff is %s", &patch)
	}
	w.sh(`cp -f $(printf '%s\n' $(git hash-object a) $(git rev-parse HEAD:a) | sed 's|..|.git/objects/&/|')`)
	if err := r.Diff(t.Context(), r.BaseTree, result.Tree, &patch); err == nil || !strings.Contains(err.Error(), "tampered") {
		t.Errorf("got %v", err)
	}
}
