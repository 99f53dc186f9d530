package git_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
)

func TestInTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, submodule)
	r := w.open(".")
	for path, want := range map[string]bool{
		"/a": true, "//sub/./b": true, "/x/../a": true, "/lib/any": true,
		"": false, "/sub": false, "/ab": false, "/library": false, "2/a": false, "/../a": false, "/lib/../new": false,
	} {
		if r.InTree(w.top+path) != want {
			t.Errorf("InTree(%q) is %v", path, !want)
		}
	}
}

func TestUntrackedHooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, committed+`ln -s ../hooks link; git add link`)
	for path, want := range map[string]bool{
		".": false, "sub": false, "x/../sub/": false, "~/work/sub": false, "su": true, "link": true, "../work2": true, "sub/../..": true,
	} {
		w.sh(`git config core.hooksPath '` + path + `'`)
		if _, untracked := w.open(".").UntrackedHooks(); untracked != want {
			t.Errorf("%q: got %v", path, untracked)
		}
	}
}

func TestOnlyThePrivateFolderIsLeftOut(t *testing.T) {
	t.Parallel()
	for private, want := range map[string]string{
		"/work/state": "state2/f", "/link/./state/": "state2/f", "/work": "state/f state2/f", "/work/gone": "state/f state2/f",
	} {
		w := newWorld(t, committed+`mkdir state state2; ln -s work ../link`)
		r, err := git.Open(t.Context(), git.Options{Dir: w.home + "/link/sub", Env: w.env, Scratch: t.TempDir(), Private: w.home + private})
		must(t, err)
		if r.Top != w.top || r.Prefix != "sub" {
			t.Errorf("the job is at %q in %q", r.Prefix, r.Top)
		}
		w.sh(`touch state/f state2/f`)
		w.snapshot(r, strings.Fields(want)...)
	}
}

func TestCheckoutNeedsTheJobsFolder(t *testing.T) {
	t.Parallel()
	for _, agent := range []string{`rm -r sub`, `mv sub other; ln -s other sub`, `rm -r sub; ln -s "$HOME" sub`} {
		w := newWorld(t, committed)
		r := w.open("sub")
		w.sh(agent)
		result := w.snapshot(r)
		_, err := r.Checkout(t.Context(), result, git.CheckoutOptions{Tree: result.Tree, Dir: r.Prefix})
		if err == nil || !strings.Contains(err.Error(), "not in the job's tree") {
			t.Errorf("%s: got %v", agent, err)
		}
	}
}

func TestSearchPathsLeadIntoTheCheckout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, committed+`ln -s work/sub ../in; ln -s .. out; mkdir ../work2`)
	r := w.open(".")
	c := w.checkout(r, w.snapshot(r))
	for path, want := range map[string]string{
		w.top + "//x/../sub": c.Top + "/sub",
		w.home + "/in":       c.Top + "/sub",
		w.top + "/out":       c.Top + "/out",
		w.home + "/in/gone":  w.home + "/in/gone",
		w.top + "2":          w.top + "2",
		w.top + "/../work2":  w.top + "/../work2",
		w.top[1:]:            w.top[1:],
	} {
		if got := r.Environment(c, []string{"PATH=" + path}); !slices.Equal(got, []string{"PATH=" + want}) {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestSettingsPlantedThroughALink(t *testing.T) {
	t.Parallel()
	for target, planted := range map[string]bool{"work/extra": true, "work2/extra": false} {
		w := newWorld(t, committed+`mkdir ../work2; ln -s `+target+` ../link; git config --global include.path '~/link'`)
		r := w.open(".")
		w.sh(`git config --file ` + filepath.Join(w.home, target) + ` core.pager evil`)
		if err := r.CheckPlanted(t.Context()); (err != nil) != planted {
			t.Errorf("%s: got %v", target, err)
		}
	}
}
