package job_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// cloned leaves work/ on main, which is one commit behind its remote, and with a branch that has a file of its own.
const cloned = `git init -q -b main ../theirs; cd ../theirs; seq 30 >a; echo b >b; git add -A; git commit -qm first
	git config receive.denyCurrentBranch ignore; git clone -q . ../work
	git checkout -qb topic; echo t >t; git add -A; git commit -qm topic; git checkout -q main
	echo new >new; (echo top; seq 30) >a; git add -A; git commit -qm second
	cd ../work; git checkout -qb side; echo s >s; git add -A; git commit -qm side; git checkout -q main
`

// turn describes what a script does after a setup. later runs before the description.
func turn(t *testing.T, setup, script, later string) (s record.Subject, sh func(string) string, err error) {
	home := t.TempDir()
	top, kolo := filepath.Join(home, "work"), state.Home{Dir: filepath.Join(home, "kolo")}
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": "", "GIT_CONFIG_NOSYSTEM": "1"} {
		t.Setenv(name, value)
	}
	sh = func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", "mkdir -p work; cd work\n"+script)
		cmd.Dir, cmd.Env = home, git.WithoutGit(os.Environ())
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	var moments [2]git.Moment
	for i, step := range []string{`printf '[user]\nname=t\nemail=t@example.com\n' >~/.gitconfig; ` + setup, script} {
		sh(step)
		moments[i], err = git.TakeMoment(t.Context(), kolo, top)
		if err != nil {
			t.Fatal(err)
		}
	}
	sh(later)
	s, err = job.Between(t.Context(), kolo, top, moments[0], moments[1])
	return s, sh, err
}

func TestTurnHasOnlyItsOwnFiles(t *testing.T) {
	const commit = `echo x >>b; git commit -qam own; `
	for name, c := range map[string]struct{ setup, script, later, own, earlier string }{
		"edit":              {cloned + `echo p >person`, `echo x >>b; echo n >n`, `git stash -qu`, "b n", "person"},
		"commit earlier":    {cloned + `echo x >>b`, `git commit -qam b`, ``, "", "b"},
		"switch":            {cloned, `git checkout -q side`, ``, "", "s"},
		"switch back":       {cloned + `git checkout -q side`, `git checkout -q main`, ``, "", ""},
		"switch, same file": {cloned + `echo s >s; echo m >m; git add -A; git commit -qm m`, `git checkout -q side`, ``, "", "s"},
		"pull":              {cloned, `git pull -q`, `echo x >>b; git commit -qam later; git push -q`, "", ""},
		"rebase":            {cloned, `echo end >>a; git commit -qam own; git pull -q --rebase`, ``, "a", ""},
		"pull another":      {cloned, commit + `git pull -q --no-rebase --no-edit origin topic`, ``, "b", "t"},
		"unfinished merge":  {cloned, commit + `git merge -q --no-commit side`, ``, "b", "s"},
		"push":              {cloned, `git pull -q; ` + commit + `git push -q`, ``, "b", ""},
		"push a new branch": {cloned, `git checkout -qb mine; ` + commit + `git push -q origin mine`, ``, "b", ""},
		"merged and pulled": {cloned, `git checkout -qb mine; ` + commit + `git push -q origin mine; git checkout -q main
			(cd ../theirs; git merge -q --squash mine; git commit -qm squashed); git pull -q`, ``, "b", "b"},
		"push with no log":   {cloned + `git pull -q; git config core.logAllRefUpdates 0; rm -r .git/logs`, commit + `git push -q`, ``, "b", ""},
		"pop":                {cloned + `echo x >>b; echo u >u; git stash -qu`, `git stash pop -q; echo more >>u`, ``, "u", "b u"},
		"apply":              {cloned + `echo x >>b; git stash -q`, `git stash apply -q`, ``, "", "b"},
		"drop":               {cloned + `echo x >>b; git stash -q`, `git stash drop -q; echo n >n`, ``, "n", ""},
		"no commit":          {`git init -q .; echo a >a`, `echo b >b; git add -A; git commit -qm first`, ``, "b", "a"},
		"large":              {cloned + `head -c 17000000 /dev/zero >big`, `echo x >>big; echo x >>b`, `rm big`, "b big", "big"},
		"worktree is gone":   {cloned + `cd ..; mv work m; git -C m worktree add -q ../work`, commit, `git worktree remove .`, "b", ""},
		"settings run never": {cloned, `echo x >>b`, `echo '* diff=d' >.git/info/attributes; git config diff.d.command false`, "b", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, err := turn(t, c.setup, c.script, c.later)
			if err != nil {
				t.Fatal(err)
			}
			own, earlier := strings.Join(s.FilesTouched.Or(nil), " "), strings.Join(s.EarlierFiles.Or(nil), " ")
			if own != c.own || earlier != c.earlier || len(s.Changes.Or(nil)) != len(strings.Fields(c.own)) {
				t.Errorf("own files %q and earlier %q, want %q and %q; changes %v", own, earlier, c.own, c.earlier, s.Changes)
			}
		})
	}
}

func TestTurnsSubject(t *testing.T) {
	s, sh, err := turn(t, cloned, `git pull -q; echo end >>a; git commit -qam own; git push -q`, ``)
	if err != nil {
		t.Fatal(err)
	}
	change := s.Changes.Or(nil)[0]
	for rev, got := range map[string]record.Text{
		"HEAD~2": s.BaseCommit, "HEAD~2^{tree}": s.BaseTree, "HEAD": s.HeadCommit, "HEAD^{tree}": s.HeadTree, "HEAD~": s.ReviewedCommit,
		"HEAD~:a": change.OldBlob, "HEAD:a": change.Blob, "--abbrev-ref HEAD": s.Ref,
	} {
		if want := sh("git rev-parse " + rev); !record.Is(got, want) {
			t.Errorf("got %v for %s, want %s", got, rev, want)
		}
	}
	if !record.Is(s.PolicyRef, "origin/HEAD") || !s.Patch.IsKnown() || change.Added.Or(0) != 1 || change.Deleted.Or(-1) != 0 {
		t.Errorf("got %+v", s)
	}
}

func TestForgedObjectCannotHideATurnsLines(t *testing.T) {
	const forge = `cp -f $(printf '%s\n' $(git rev-parse HEAD:a) $(git hash-object b) | sed 's|..|.git/objects/&/|')`
	s, _, err := turn(t, cloned, `echo bad >b`, forge)
	if err != nil || s.Patch.IsKnown() || s.Changes.IsKnown() || s.FilesTouchedCount.Or(0) != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestTurnThatPrunesItsStartStillNamesItsFiles(t *testing.T) {
	s, _, err := turn(t, cloned+`mkdir d; echo u >d/u; echo v >d/v`, `echo x >>d/u; git gc -q --prune=now`, ``)
	if files := strings.Join(s.FilesTouched.Or(nil), " "); err != nil || files != "d/u" {
		t.Errorf("got %q, %v", files, err)
	}
}

func TestTurnNamesTheWorkThatItSetAside(t *testing.T) {
	for script, want := range map[string]string{
		`git checkout -qb fix; echo x >>b; git commit -qam fix; git checkout -q main`: "branch fix",
		`echo x >>b; git stash -q`: "the stash",
		`git commit -q --allow-empty -m none; git branch copy; git branch other side`: "",
	} {
		s, _, err := turn(t, cloned, script, ``)
		if got := strings.Join(s.UntestedWork.Or(nil), ", "); err != nil || got != want {
			t.Errorf("after %q the work is in %q, want %q; %v", script, got, want, err)
		}
	}
}
