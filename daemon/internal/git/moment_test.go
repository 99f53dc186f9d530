package git_test

import (
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A session takes moments as a hook does: with the variables of its process, and a home inside the work tree.
type session struct {
	*world
	state state.Home
}

func newSession(t *testing.T, setup string) session {
	w := newWorld(t, setup)
	for _, v := range append(w.env, "XDG_CONFIG_HOME=", "GIT_INDEX_FILE=/nonexistent", "GIT_DIR=/nonexistent") {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv(name, value)
	}
	return session{w, state.Home{Dir: filepath.Join(w.top, "state")}}
}

func (s session) take() git.Moment {
	s.Helper()
	m, err := git.TakeMoment(s.Context(), s.state, s.top)
	must(s, err)
	return m
}

// settle outlasts the tick within which a file's stamp isn't trusted, so that the next moment relies on this one.
const settle = "\nsleep 0.03"

// expectGitsTree also sees that the moment's objects are all there, before git has had a chance to store them.
func (s session) expectGitsTree(after string, m git.Moment) {
	s.Helper()
	want := s.sh(`git archive ` + m.Tree + ` >/dev/null; rm -f ../i; cp -p "$(git rev-parse --git-path index)" ../i || true
		export GIT_INDEX_FILE=$HOME/i; git add -A . ':!state'; git write-tree`)
	if m.Tree != want {
		s.Fatalf("after\n%s\nthe tree is %s, but git gives %s:\n%s", after, m.Tree, want, s.sh("git diff-tree -r "+m.Tree+" "+want))
	}
}

func TestMomentsFollowGitsOwnTree(t *testing.T) {
	for name, steps := range map[string][]string{
		"no commit": {`git init -q .`, `echo a >a`, `git add a`, `git commit -qm a`, `rm a`},
		"ignored": {
			committed + `mkdir d; echo u >d/u; echo f >f.log`, `git add -f f.log`, `echo '*' >d/.gitignore`, `git rm -q --cached f.log`,
			`rm d/.gitignore`, `echo u >.git/info/exclude`,
		},
		"same size and mtime": {committed + `echo 1 >u; touch -t 202001010000 u`, `echo 2 >u; touch -t 202001010000 u`},
		"swapped folders":     {committed + `mkdir o; echo owt >o/b`, `mv sub x; mv o sub; mv x o`, `rm -r o; mv sub o; ln -s o sub`},
		"conversion": {
			committed + `printf 'x\r\n' >w; printf 'y\r\n' >kept; git add kept`, `echo '* text=auto' >.gitattributes; printf 'z\r\n' >kept`,
			`rm .gitattributes`, `git config core.autocrlf input`, `git config core.fileMode false; chmod +x a w`,
		},
		"flags": {
			committed, `git update-index --assume-unchanged a; echo local >a`, `git update-index --no-assume-unchanged a`,
			`git sparse-checkout init --cone --sparse-index; git sparse-checkout set other`, `git sparse-checkout disable`,
		},
		"repositories": {submodule, `git -C lib commit -q --allow-empty -m x; git clone -q . in`, `git -C in commit -q --allow-empty -m x`},
		"split index":  {"INIT=--object-format=sha256\n" + committed + `git update-index --split-index`, `echo x >a`, `git add a`},
		"odd worktree": {committed + "cd ..; mv work 'm\nn'; git -C 'm\nn' worktree add -q ../work", `echo x >a`},
		"pruned":       {committed + `mkdir d; echo u >d/u; echo x >a`, `echo n >n`, `git prune`, `git gc -q --prune=now`},
		"locked index": {committed, `touch .git/index.lock; echo x >a; mkfifo pipe`},
		"torn survey":  {committed + `echo u >u`, `for f in state/repos/surveys/*; do echo junk >>$f; done; echo x >a`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, ``)
			for _, step := range steps {
				s.sh(step + settle)
				s.expectGitsTree(step, s.take())
			}
		})
	}
}

func TestMomentsFollowRandomEdits(t *testing.T) {
	s, random := newSession(t, committed), rand.New(rand.NewPCG(3, 4))
	s.take() // which makes the home
	r := s.open(".")
	paths := []string{"a", "sub", "sub/b", "sub.c", "c", "c/d", "e.log"}
	edits := []string{
		"echo $$ >P", "echo $$ >>P", "rm -rf P", "rm -rf P; mkdir -p P", "ln -s a P", "chmod +x P", "git add -f P", "git add -N P",
		"git rm -rq --cached P", "git commit -qm P", "git stash -q", "git stash pop -q", "echo P >.gitignore", "git reset -q",
	}
	script := ""
	for range 25 {
		step := ""
		for range 4 {
			step += "(" + strings.ReplaceAll(edits[random.IntN(len(edits))], "P", paths[random.IntN(len(paths))]) + ") || true\n"
		}
		s.sh(step + settle)
		script += step
		plain, confined := s.take(), s.moment(r)
		s.expectGitsTree(script, plain)
		if confined.Tree != plain.Tree {
			t.Fatalf("after\n%sthe open repository differs:\n%s", script, s.sh("git diff-tree -r "+plain.Tree+" "+confined.Tree))
		}
	}
}

func TestMomentsAtOnce(t *testing.T) {
	s := newSession(t, committed+`echo x >a; echo u >u`)
	var callers errgroup.Group
	moments := make([]git.Moment, 4)
	for i := range moments {
		callers.Go(func() (err error) {
			moments[i], err = git.TakeMoment(t.Context(), s.state, s.top)
			return err
		})
	}
	must(t, callers.Wait())
	for _, m := range moments {
		s.expectGitsTree("four moments at once", m)
	}
}

func TestMomentReadsAFileOnlyWhenItChanges(t *testing.T) {
	s := newSession(t, committed+`git config filter.count.clean 'echo %f >>~/read; cat'; echo '*.c filter=count' >.gitattributes
		echo 1 >old.c; echo 2 >new.c; sleep 0.1`)
	if strings.Trim(s.sh(`ls -l --time-style=+%N new.c | awk '{print $6}'`), "0") == "" {
		t.Skip("this file system keeps whole seconds")
	}
	s.take()
	s.sh(`rm ~/read; echo 3 >new.c; echo x >a; git commit -qm a a`)
	s.take()
	if read := s.sh(`sort -u ~/read`); read != "new.c" {
		t.Errorf("git read %q", read)
	}
}
