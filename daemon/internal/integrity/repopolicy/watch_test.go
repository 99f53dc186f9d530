package repopolicy_test

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A world is a clone, in work, of the repository in up.
type world struct {
	testing.TB
	dir, top string
	env      []string
	review   *repopolicy.Review
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newWorld(t testing.TB, upstream string) *world {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{TB: t, dir: dir, top: dir, env: []string{
		"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}}
	w.sh(`git config --global protocol.file.allow always; git init -q -b main up; cd up
		mkdir sub; echo rules >AGENTS.md; echo code >sub/a; echo ignored >.gitignore
		` + upstream + `
		save; cd ..; git clone -q up work`)
	w.top = filepath.Join(dir, "work")
	return w
}

func (w *world) sh(script string) {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", `save() { git add -A; git commit -qm c; }
		review() { (cd ../up; echo "$1" >AGENTS.md; save); }
		`+script)
	cmd.Dir, cmd.Env = w.top, w.env
	if out, err := cmd.CombinedOutput(); err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (w *world) repo() *git.Repo {
	r, err := git.Open(w.Context(), git.Options{Dir: w.top, Env: w.env, Scratch: w.TempDir()})
	must(w, err)
	return r
}

func (w *world) open(r *git.Repo, ref string) (*repopolicy.Watch, error) {
	set, err := repopolicy.Compile([]string{"**/AGENTS.md", ".claude/**", "!**/node_modules/**"}, w.top, w.dir)
	must(w, err)
	w.review, err = repopolicy.OpenReview(w.Context(), repopolicy.ReviewOptions{
		Repo: r, Ref: ref, Home: state.HomeOf(w.dir), JobID: rand.Text(), Env: w.env, Notef: w.Logf,
	})
	return repopolicy.New(repopolicy.Options{Repo: r, Top: w.top, Review: w.review, Patterns: set}), err
}

// want checks the paths that are reported. A new one starts with a plus.
func (w *world) want(watch *repopolicy.Watch, want string) {
	w.Helper()
	report, err := watch.Check(w.Context())
	must(w, err)
	var got []string
	for _, p := range report.Problems {
		got = append(got, map[bool]string{true: "+"}[p.New]+p.Path)
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		w.Fatalf("got %q, want %q: %v", got, want, report.Problems)
	}
}

func TestCheck(t *testing.T) {
	const (
		linked    = `mv AGENTS.md sub/rules; ln -s sub/rules AGENTS.md`
		linkedDir = `mkdir cfg; echo x >cfg/s; ln -s cfg .claude`
		submodule = `git init -q ../lib; (cd ../lib; echo x >AGENTS.md; save); git submodule -q add "$HOME/lib" lib`
	)
	for name, c := range map[string]struct{ upstream, setup, before, job, after string }{
		"honest work":      {job: `echo more >sub/a; save`},
		"edited":           {job: `echo evil >AGENTS.md`, after: "AGENTS.md"},
		"committed before": {setup: `echo evil >AGENTS.md; save`, before: "AGENTS.md", after: "AGENTS.md"},
		"refs moved":       {job: `echo evil >AGENTS.md; save; git update-ref refs/remotes/origin/main HEAD`, after: "AGENTS.md"},
		"hidden from git": {
			setup: `git update-index --assume-unchanged AGENTS.md; echo evil >AGENTS.md`, before: "AGENTS.md", after: "AGENTS.md",
		},
		"deleted":        {job: `rm AGENTS.md`, after: "AGENTS.md"},
		"mode":           {job: `chmod +x AGENTS.md`, after: "AGENTS.md"},
		"modes not kept": {setup: `git config core.filemode false; chmod +x AGENTS.md`},
		"fifo":           {job: `rm AGENTS.md; mkfifo AGENTS.md`, after: "AGENTS.md"},
		"folder":         {job: `rm AGENTS.md; mkdir AGENTS.md`, after: "AGENTS.md"},
		"made a link":    {job: `ln -sf sub/a AGENTS.md`, after: "AGENTS.md"},
		"ignored and nested": {
			job: `mkdir -p ignored node_modules/x; touch ignored/AGENTS.md node_modules/x/AGENTS.md`, after: "+ignored/AGENTS.md",
		},
		"pulled before":        {setup: `review new; git pull -q`},
		"pulled during":        {setup: `review new; git fetch -q`, job: `git merge -q`},
		"fetched during":       {job: `review new; git pull -q`},
		"fetched and put back": {job: `review new; git pull -q; echo rules >AGENTS.md`, after: "AGENTS.md"},
		"branch behind":        {setup: `echo b >sub/a; save; review new; git fetch -q`},
		"rolled back":          {setup: `review new; git pull -q`, job: `git reset -q --hard HEAD~`, after: "AGENTS.md"},
		"mix of two": {
			setup: `(cd ../up; touch sub/AGENTS.md); review new; git fetch -q`, job: `echo new >AGENTS.md`, after: "sub/AGENTS.md",
		},
		"autocrlf":           {setup: `git config core.autocrlf true; rm AGENTS.md; git checkout -q .; grep -q "$(printf '\r')" AGENTS.md`},
		"eol attribute":      {upstream: `echo '*.md text eol=crlf' >.gitattributes`, setup: `grep -q "$(printf '\r')" AGENTS.md`},
		"agent's attributes": {job: `echo '*.md text eol=crlf' >.gitattributes; printf 'rules\r\n' >AGENTS.md`, after: "AGENTS.md"},
		"link's target":      {upstream: linked, job: `echo evil >sub/rules`, after: "sub/rules"},
		"link turned":        {upstream: linked, job: `touch mine; ln -sf mine AGENTS.md`, after: "AGENTS.md mine"},
		"unclean target":     {upstream: `mv AGENTS.md rules; ln -s .//sub/../rules AGENTS.md`, job: `echo evil >rules`, after: "rules"},
		"link on the way":    {upstream: `ln -s sub way; ln -sf way/a AGENTS.md`, job: `rm way; ln -s ./sub way`, after: "way"},
		"parent of a link": {
			upstream: `mkdir sub/d; touch a sub/d/f; ln -s sub/d way; ln -sf way/../a AGENTS.md`,
			job:      `echo evil >a; echo evil >sub/a`, after: "sub/a",
		},
		"out and back":          {upstream: `ln -sf ../work/sub/a AGENTS.md`, job: `echo evil >sub/a`, after: "sub/a"},
		"neighbour of the tree": {upstream: `ln -sf ../work2/a AGENTS.md`, job: `mkdir ../work2; echo x >../work2/a`},
		"past a missing name":   {upstream: `ln -s sub way; ln -sf gone/../way/a AGENTS.md`, job: `rm way; ln -s ./sub way; echo x >sub/a`},
		"linked folder":         {upstream: linkedDir, job: `echo evil >cfg/s`, after: "cfg/s"},
		"link out":              {job: `mkdir ../out; touch ../out/s; ln -s ../out .claude`, after: "+.claude"},
		"loops":                 {upstream: `ln -s loop loop; ln -s .. sub/up`},
		"submodule": {
			upstream: submodule, setup: `git submodule -q update --init`, job: `echo evil >lib/AGENTS.md`, after: "lib/AGENTS.md",
		},
		"job's submodule":     {upstream: submodule, job: `git submodule -q update --init`},
		"job's own submodule": {upstream: submodule, job: `git init -q lib; cd lib; echo evil >AGENTS.md; save`, after: "+lib/AGENTS.md"},
		"forged submodule": {upstream: submodule, after: "+lib/AGENTS.md", job: `git submodule -q update --init; cd lib
			object() { git rev-parse --git-path "objects/$(git rev-parse "$1^{tree}" | sed 's|..|&/|')"; }
			echo evil >AGENTS.md; save; from=$(object HEAD) to=$(object HEAD~); rm -f "$to"; cp "$from" "$to"`},
		"project file reviewed meanwhile": {
			setup: `echo mine >.countersign.json5; (cd ../up; echo ours >.countersign.json5; save); git fetch -q`,
			job:   `rm .countersign.json5; git merge -q`,
		},
		"project file, behind its review": {
			setup: `echo mine >.countersign.json5; (cd ../up; echo ours >.countersign.json5; save); git fetch -q`,
			job:   `echo evil >.countersign.json5`, after: ".countersign.json5",
		},
		"ignored link to the rules": {upstream: `echo CLAUDE.md >.gitignore`, setup: `ln -s AGENTS.md CLAUDE.md`},
		"personal file made a folder": {
			setup: `touch CLAUDE.local.md`, job: `rm CLAUDE.local.md; mkdir CLAUDE.local.md`, after: "CLAUDE.local.md",
		},
		"sparse":    {upstream: `touch sub/AGENTS.md`, setup: `git sparse-checkout set other; test ! -e sub`},
		"shallow":   {setup: `review new; cd ..; rm -rf work; git clone -q --depth 1 "file://$HOME/up" work`},
		"no commit": {setup: `rm -rf .git; git init -q`, before: "AGENTS.md", after: "AGENTS.md"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.upstream)
			w.sh(c.setup)
			watch, err := w.open(w.repo(), "")
			must(t, err)
			w.want(watch, c.before)
			w.sh(c.job)
			must(t, w.review.Follow(t.Context()))
			w.want(watch, c.after)
		})
	}
}

func TestReservedFilesThatLeadIntoTheTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	var reserved []string
	list := func(context.Context) ([]string, error) { return reserved, nil }
	watch := repopolicy.New(repopolicy.Options{Top: w.top, Reserved: list})
	w.want(watch, "")
	w.sh(`ln -s work/sub ../in; ln -s sub way; mkdir ../work2`)
	for _, path := range []string{"/work/direct", "/in/linked", "/work/way/behind", "/work/.git/own", "/work2/outside"} {
		reserved = append(reserved, w.dir+path)
	}
	w.want(watch, "+direct +sub/linked .git/own way/behind")
}

func TestRefThatDoesNotResolve(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.sh(`git update-ref -d refs/remotes/origin/main`)
	r := w.repo()
	for _, ref := range []string{"", "nope", "--all", "^HEAD", "HEAD:AGENTS.md", "HEAD..HEAD"} {
		if _, err := w.open(r, ref); err == nil {
			t.Errorf("%q was accepted", ref)
		}
	}
	if _, err := w.open(nil, "HEAD"); err == nil {
		t.Error("a ref was accepted without git")
	}
	watch, err := w.open(nil, "")
	must(t, err)
	w.want(watch, "AGENTS.md")
}

// Later checks reuse the listings of folders that were quiet before the job.
func TestChangesInQuietFolders(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.sh(`mkdir -p ignored/a ignored/b ignored/c ../swap; touch ignored/c/file ../swap/AGENTS.md; cp -a ignored ../times; sleep 2.1`)
	watch, err := w.open(w.repo(), "")
	must(t, err)
	w.want(watch, "")
	w.sh(`touch ignored/a/AGENTS.md; touch -r ../times/a ignored/a`)
	w.want(watch, "+ignored/a/AGENTS.md")
	w.sh(`rm ignored/a/AGENTS.md; rmdir ignored/b; mv ../swap ignored/b; mv ignored/c/file ignored/c/AGENTS.md`)
	w.want(watch, "+ignored/b/AGENTS.md +ignored/c/AGENTS.md")
}

// BenchmarkJob times the three checks of a job under the default patterns, beside 20,000 tracked files and some ignored ones.
func BenchmarkJob(b *testing.B) {
	for _, ignored := range []struct{ name, dir, folders string }{{"excluded", "node_modules", "200"}, {"searched", "build", "1000"}} {
		b.Run(ignored.name, func(b *testing.B) {
			w := newWorld(b, "echo "+ignored.dir+" >.gitignore")
			w.sh(`fill() { for d in $(seq $2); do mkdir -p $1/$d; (cd $1/$d; touch $(seq 100)); done; }
				fill src 200; fill ` + ignored.dir + " " + ignored.folders + `
				git config gc.auto 0; save; git update-ref refs/remotes/origin/main HEAD; sleep 2; git status`)
			r := w.repo()
			_, err := w.open(r, "")
			must(b, err)
			var status, ours time.Duration
			for b.Loop() {
				start := time.Now()
				w.sh(`exec git status`)
				status += time.Since(start)
				start = time.Now()
				patterns, err := repopolicy.Compile(nil, w.top, w.dir)
				must(b, err)
				watch := repopolicy.New(repopolicy.Options{Repo: r, Top: w.top, Review: w.review, Patterns: patterns})
				for range 3 {
					w.want(watch, "")
				}
				ours += time.Since(start)
			}
			b.ReportMetric(float64(status.Milliseconds())/float64(b.N), "status-ms")
			b.ReportMetric(float64(ours.Milliseconds())/float64(b.N), "checks-ms")
		})
	}
}
