package hook

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
)

func TestATargetHasNoFileContents(t *testing.T) {
	const patch = "*** Begin Patch\n*** Add File: a.go\n+private\n*** Delete File: /b.go\n*** End Patch"
	for command, want := range map[string]string{
		"cat > a <<'E'\nprivate\ntext\nE\nrm b":                     "cat > a <<'E'\n[contents]\nE\nrm b",
		"cd x && apply_patch <<E\n" + patch + "\nE":                 "cd x && apply_patch <<E\n[contents]\nE",
		"'apply_patch' '" + patch + "'":                             "'apply_patch' [contents]",
		"tee a <<E\n" + strings.Repeat("private\n", 1e4) + "E\n":    "tee a <<E\n…",
		quoted([]string{"bash", "-lc", "cat >a <<'E'\nprivate\nE"}): quoted([]string{"bash", "-lc", "cat >a <<'E'\n[contents]\nE"}),
		"sh -c 'sh <<E\nrm b\nE'":                                   "",
		"cat > a <<E\nE\n":                                          "",
		"sh <<E\nrm b\nE":                                           "",
		"tee a <<E | sh\nrm b\nE":                                   "",
		"cat > a <<E\n$(rm b)\nE":                                   "",
	} {
		if want == "" {
			want = command
		}
		if got, _ := targetOf([]policy.Call{{Tool: policy.Exec, Command: command}}); got != want {
			t.Errorf("got %.200q, want %q", got, want)
		}
	}
	target, writes := targetOf([]policy.Call{{Tool: policy.ApplyPatch, Input: patch, Cwd: "/w"}, {Tool: policy.Read, Path: "c", Cwd: "/w"}})
	if target != "/w/a.go\n/b.go\n/w/c" || fmt.Sprint(writes) != "[/w/a.go /b.go]" {
		t.Errorf("got %q, %q", target, writes)
	}
}
