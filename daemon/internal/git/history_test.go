package git_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
)

const threeCommits = committed + `for n in second third; do echo $n >a; git commit -qam $n; done
`

func TestRunAndCheckChooseOneRemote(t *testing.T) {
	const (
		two   = `git remote add a https://example.com/a; git remote add b https://example.com/b; `
		track = `git config branch.main.remote b; `
	)
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	for name, c := range map[string]struct{ setup, want string }{
		"none":                {``, ""},
		"the only one":        {`git remote add a https://example.com/a`, "https://example.com/a"},
		"origin first":        {two + track + `git remote add origin https://example.com/o`, "https://example.com/o"},
		"main's":              {two + track, "https://example.com/b"},
		"the first":           {two, "https://example.com/a"},
		"the default":         {two + `git config checkout.defaultRemote b`, "https://example.com/b"},
		"detached":            {two + track + `git checkout -q --detach`, "https://example.com/b"},
		"on another branch":   {two + track + `git checkout -qb x; git config branch.x.remote a`, "https://example.com/b"},
		"rewritten":           {`git remote add a ex:a; git config url.https://example.com/.insteadOf ex:`, "https://example.com/a"},
		"the URL for fetches": {two + track + `git remote set-url --add b https://example.com/c`, "https://example.com/b"},
	} {
		w := newWorld(t, committed+c.setup)
		forCheck, err := git.History{Dir: w.top}.Remote(t.Context())
		must(t, err)
		if forRun := w.open(".").Remote; forRun != c.want || forCheck != c.want {
			t.Errorf("%s: a job has %q and the history %q, want %q", name, forRun, forCheck, c.want)
		}
	}
}

func TestResolve(t *testing.T) {
	t.Parallel()
	w := newWorld(t, threeCommits+`git tag -am v v1 HEAD~`)
	h, second := git.History{Dir: filepath.Join(w.top, "sub")}, w.sh(`git rev-parse HEAD~`)
	for _, rev := range []string{"HEAD~", "v1", ":/second", second[:10]} {
		if id, err := h.Resolve(t.Context(), rev); id != second {
			t.Errorf("%s: got %q, %v", rev, id, err)
		}
	}
	for _, rev := range []string{"", "nope", "--all", "^HEAD", "HEAD:a", "HEAD^{tree}", "HEAD~..HEAD", strings.Repeat("a", 40)} {
		if id, err := h.Resolve(t.Context(), rev); !errors.Is(err, git.ErrNoCommit) {
			t.Errorf("%s: got %q, %v", rev, id, err)
		}
	}
}

func TestHistoryIsThatOfTheObjects(t *testing.T) {
	for name, disguise := range map[string]string{
		"replace ref": `git replace HEAD HEAD~; git config core.useReplaceRefs true`,
		"graft":       `echo $(git rev-parse HEAD HEAD~2) >.git/info/grafts`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, threeCommits)
			want := strings.Fields(w.sh(`git rev-parse HEAD^{tree} HEAD~ HEAD~2`))
			w.sh(disguise)
			c, err := git.History{Dir: w.top}.Commit(t.Context(), "HEAD")
			if err != nil || c.Tree != want[0] || !slices.Equal(c.Parents, want[1:2]) || c.Subject != "third" {
				t.Errorf("got %+v, %v", c, err)
			}
			if parent, err := w.open(".").Resolve(t.Context(), "HEAD~"); parent != want[1] {
				t.Errorf("a job takes %q for the parent: %v", parent, err)
			}
		})
	}
}

func TestHistoryDoesNotWaitOnAFIFO(t *testing.T) {
	t.Parallel()
	w := newWorld(t, committed+`mkfifo .git/packed-refs`)
	_, err := git.History{Dir: filepath.Join(w.top, "sub")}.Resolve(t.Context(), "main")
	if err == nil || !strings.Contains(err.Error(), "is a FIFO") {
		t.Errorf("got %v", err)
	}
}

func TestRangeThatCouldMissCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, threeCommits+`git clone -q --depth 2 "file://$PWD" ../shallow`)
	if commits, err := (git.History{Dir: w.top}).Range(t.Context(), "HEAD~2", "HEAD"); err != nil || len(commits) != 2 {
		t.Errorf("got %v, %v", commits, err)
	}
	for _, c := range []struct{ dir, from, to, want string }{
		{"work", "HEAD", "HEAD~", "holds no commit"},
		{"shallow", "HEAD~", "HEAD", "is shallow"},
	} {
		_, err := git.History{Dir: filepath.Join(w.home, c.dir)}.Range(t.Context(), c.from, c.to)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
