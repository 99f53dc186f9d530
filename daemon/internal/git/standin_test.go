package git_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
)

// standIn returns a copy of the world's git folder, and a start for scripts whose git uses it as a step's would.
func (w *world) standIn() (s *git.StandIn, inside string) {
	folder, dir := w.top+"/.git", w.home+"/copy"
	s, err := git.NewStandIn(git.StandInOptions{
		Folder: folder, Dir: dir, WorkTree: w.top, GitDir: folder, Settings: func(_ string, text []byte) []byte { return text },
	})
	must(w, err)
	return s, fmt.Sprintf("export GIT_DIR=%s GIT_WORK_TREE=%s GIT_OBJECT_DIRECTORY=%s/objects\n", dir, w.top, folder)
}

const gitState = `git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files --stage; git stash list; git reflog`

func TestSidesThatTakeTurnsSeeOneRepository(t *testing.T) {
	moves := []string{
		`echo N >fN && git add fN && git commit -qm N`,
		`echo N >>a && git add a`,
		`git switch -qc bN`,
		`git tag tN && git pack-refs --all`,
		`git tag | head -1 | xargs -r git tag -d`,
		`git branch --format='%(HEAD)%(refname:short)' | grep '^ ' | head -1 | xargs -r git branch -qD`,
		`echo N >>sub/b && git stash -q`,
		`git stash clear`,
		`git update-index --split-index && echo N >gN && git add gN`,
	}
	w, random := newWorld(t, committed), rand.New(rand.NewPCG(1, 2))
	s, inside := w.standIn()
	for n := range 30 {
		mover, other := inside, ""
		if random.IntN(2) == 0 {
			mover, other = other, mover
		}
		move := strings.ReplaceAll(moves[random.IntN(len(moves))], "N", fmt.Sprint(n))
		w.sh(other + "touch -t 2021010100" + fmt.Sprintf("%02d", n) + " .gitignore && git update-index -q --refresh || true") // as an editor does
		want := w.sh(mover + "(" + move + ") >/dev/null\n" + gitState)
		must(t, s.Sync(t.Context()))
		if users, steps := w.sh(gitState), w.sh(inside+gitState); users != want || steps != want {
			t.Fatalf("after %s%s\nthe user has\n%s\nand the step\n%s\nwant\n%s", mover, move, users, steps, want)
		}
	}
	must(t, s.Keep(t.Context()))
	w.sh("git fsck")
}

func TestWhereBothMoveABranchTheUsersStays(t *testing.T) {
	w := newWorld(t, committed)
	s, inside := w.standIn()
	steps := w.sh(inside + "git commit -q --allow-empty -m step && git rev-parse HEAD")
	users := w.sh("git commit -q --allow-empty -m user && git rev-parse HEAD")
	if err := s.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), steps) {
		t.Errorf("got %v, which doesn't name the step's commit %s", err, steps)
	}
	if got := w.sh("git rev-parse refs/countersign/kept/" + steps[:12]); got != steps {
		t.Errorf("%s is kept, want the step's commit %s", got, steps)
	}
	if got := w.sh("git rev-parse HEAD\n" + inside + "git rev-parse HEAD"); got != users+"\n"+users {
		t.Errorf("the two sides are at\n%s\nwant %s", got, users)
	}
	must(t, s.Sync(t.Context()))
}

func TestAStepsPruneSparesTheUsersNewCommit(t *testing.T) {
	w := newWorld(t, committed)
	var major, minor int
	_, err := fmt.Sscanf(w.sh("git version"), "git version %d.%d", &major, &minor)
	must(t, err)
	_, inside := w.standIn()
	if major == 2 && minor < 42 { // it can't be stopped, but the setting must not trouble it
		w.sh(inside + "git prune && git fsck")
		return
	}
	w.sh("git commit -q --allow-empty -m user")
	if said := w.sh(inside + "git prune 2>&1 || true"); !strings.Contains(said, "run prune after it") {
		t.Errorf("git prune said %q", said)
	}
	w.sh("git fsck")
}

func TestADamagedHeadIsNeverKeptFromAStepThatGoesOn(t *testing.T) {
	w := newWorld(t, committed)
	s, _ := w.standIn()
	w.sh("echo nonsense >../copy/HEAD")
	for range 2 {
		if err := s.Sync(t.Context()); err == nil {
			t.Error("no error")
		}
	}
	if got := w.sh("git symbolic-ref HEAD; ls .git/*.lock 2>/dev/null || true"); got != "refs/heads/main" {
		t.Errorf("got %q", got)
	}
}
