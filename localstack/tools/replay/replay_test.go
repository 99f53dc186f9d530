package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestEachCommitGetsItsVerdict(t *testing.T) {
	if !transcript.HasSandbox(t) {
		t.Skip("a replay runs in the sandbox")
	}
	bin, repository := t.TempDir(), t.TempDir()
	for _, program := range []string{programs.Countersign.Shipped(t), programs.Local.Shipped(t)} {
		if err := os.Symlink(program, filepath.Join(bin, filepath.Base(program))); err != nil {
			t.Fatal(err)
		}
	}
	history := exec.Command("sh", "-ec", `git init -q
		commit() { git add -A; git -c user.name=test -c user.email=test@example.com commit -qm "$1"; }
		echo 1 >total; echo 'grep 1 total' >test.sh; commit first
		echo 12 >total; commit unchanged
		echo 'grep 2 total' >>test.sh; commit held
		echo 3 >total; echo 'grep 3 total' >test.sh; commit changed
		echo 4 >total; commit failed`)
	history.Dir, history.Env = repository, programs.Env(t.TempDir())
	if said, err := history.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	var out strings.Builder
	if err := replay(&out, bin, repository, "sh -e test.sh", 50); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`^\w+ unchanged "unchanged" ""\n\w+ held +"held" "test.sh"\n\w+ changed +"changed" "test.sh"\n` +
		`\w+ failed +"failed" .*\n1 unchanged, 1 held, 1 changed, 1 failed the guard\n$`)
	if !want.MatchString(out.String()) {
		t.Errorf("got:\n%s", &out)
	}
}
