package git_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
)

// pristine updates the repository's pristine copy. Nothing is mounted, so no file is converted.
func (w *world) pristine(r *git.Repo, result *git.Result) *git.Checkout {
	w.Helper()
	if runtime.GOOS != "linux" {
		w.Skip("pristine copies need Linux")
	}
	mount := func(git.View, ...string) git.Launcher { return (*exec.Cmd).Start }
	c, err := r.Checkout(w.Context(), result, git.CheckoutOptions{Tree: result.Tree, Dir: ".", Mount: mount})
	must(w, err)
	return c
}

func TestRandomEditsLeaveThePristineCopyLikeGitsOwnCheckout(t *testing.T) {
	t.Parallel()
	w, random := newWorld(t, committed+`echo kept >kept`), rand.New(rand.NewPCG(3, 4))
	paths := []string{"a", "sub", "sub/b", "c", "c/d", "c/d/e"}
	edits := []string{"echo $$ >P", "rm -rf P", "rm -rf P; mkdir -p P; echo x >P/d", "rm -rf P; ln -s sub P", "chmod +x P",
		"rm -rf P; git clone -q . P"}
	const listing = `find . -path ./.git -prune -o ! -name . -printf '%p %y %m %l\n' | sort
		find . -path ./.git -prune -o -type f -print | sort | xargs cksum`
	var first os.FileInfo
	for range 20 {
		r, script := w.open("."), ""
		for range 3 {
			script += "(" + strings.ReplaceAll(edits[random.IntN(len(edits))], "P", paths[random.IntN(len(paths))]) + ") || true\n"
		}
		w.sh(script)
		result := w.snapshot(r)
		c := w.pristine(r, result)
		w.sh(`rm -rf ../own ../index; mkdir ../own; GIT_INDEX_FILE=../index git --work-tree=../own read-tree --reset -u ` + result.Tree)
		if got, want := w.shIn(c.View.Files, listing), w.shIn(filepath.Join(w.home, "own"), listing); got != want {
			t.Fatalf("after\n%sthe copy has\n%s\nbut git gives\n%s", script, got, want)
		}
		if indexed := w.sh(`cp ` + c.View.Files + `/.git/index ../index; GIT_INDEX_FILE=../index git write-tree`); indexed != result.Tree {
			t.Fatalf("after\n%sthe copy's index is %s, not %s", script, indexed, result.Tree)
		}
		kept, err := os.Stat(filepath.Join(c.View.Files, "kept"))
		must(t, err)
		if first == nil {
			first = kept
		} else if !kept.ModTime().Equal(first.ModTime()) {
			t.Fatalf("after\n%san unchanged file was written again", script)
		}
		must(t, c.Remove())
	}
}

func TestALargeFileIsReadOnlyWhenItHasChanged(t *testing.T) {
	w := newWorld(t, committed+`head -c 17000000 /dev/zero >big; sleep 0.1; mkdir ../bin
		printf '#!/bin/sh\necho "$*" >>~/commands\nexec %s "$@"\n' "$(command -v git)" >../bin/git; chmod +x ../bin/git`)
	t.Setenv("PATH", filepath.Join(w.home, "bin")+":"+os.Getenv("PATH"))
	for _, c := range []struct {
		before string
		read   bool
	}{{``, true}, {``, false}, {`touch -r big ../time; printf x | dd of=big conv=notrunc; touch -r ../time big`, true}} {
		w.sh(c.before + "\n: >~/commands")
		tree := w.snapshot(w.open(".")).Tree
		if commands := w.sh(`cat ~/commands`); strings.Contains(commands, "hash-object") != c.read {
			t.Errorf("after %q, git ran\n%s", c.before, commands)
		}
		w.sh(`if git cat-file -e $(git hash-object big); then exit 1; fi`)
		if got, want := w.sh(`git rev-parse `+tree+`:big`), w.sh(`git hash-object big`); got != want {
			t.Errorf("after %q, the tree has %s, but git gives %s", c.before, got, want)
		}
	}
}
