package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/state"
)

func TestManaged(t *testing.T) {
	for _, name := range []string{
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "SUDO_UID", "KOLO_INTEGRITY_KEY_FILE",
	} {
		t.Setenv(name, "")
	}
	for _, c := range []struct{ agent, file, text string }{
		{"claude", "managed-settings.d/10.json", "\ufeff{\r\n\"allowManagedHooksOnly\": true}"},
		{"codex", "requirements.toml", "allow_managed_hooks_only = true"},
	} {
		dir := t.TempDir()
		t.Setenv("HOME", dir)
		o := Options{
			Agent: c.agent, Program: "/my bin/countersign", Timeout: 60,
			Home: state.Home{Dir: dir + "/state"}, UserHome: dir, Dir: dir, Root: dir + "/root",
		}
		a, _ := agent.Named(c.agent).Locate(o.UserHome, o.Root)
		rule := edit{path: filepath.Join(filepath.Dir(a.ManagedFile), c.file), after: []byte(c.text)}
		if err := rule.save(0o644); err != nil {
			t.Fatal(err)
		}
		for _, o.Managed = range []bool{false, true} {
			plan, err := New(t.Context(), o)
			if err != nil {
				t.Fatal(err)
			}
			r, err := plan.Apply(t.Context())
			if err != nil || (len(r.Todo) == 0) != o.Managed || !o.Managed && !strings.Contains(r.Todo[0], "shuts out") {
				t.Errorf("%s, managed %v: %+v, %v", c.agent, o.Managed, r, err)
			}
		}
		text, _ := os.ReadFile(a.ManagedFile)
		if want := "/state '/my bin/countersign' hook " + c.agent; !strings.Contains(string(text), want) {
			t.Fatalf("%s lacks %q:\n%s", a.ManagedFile, want, text)
		}
		if info, _ := os.Stat(a.ManagedFile); info.Mode().Perm() != 0o644 {
			t.Errorf("%s has mode %v, and every user must read it", a.ManagedFile, info.Mode())
		}
	}
}

func TestCopiesAreWhatAnInstallWouldWrite(t *testing.T) {
	for _, name := range []string{"CODEX_HOME", "SUDO_UID", "KOLO_INTEGRITY_KEY_FILE"} {
		t.Setenv(name, "")
	}
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	plan, err := New(t.Context(), Options{
		Agent: "codex", Program: "/bin/countersign", Timeout: 60, Home: state.Home{Dir: dir + "/state"}, UserHome: dir, Dir: dir, Root: dir,
	})
	if err != nil {
		t.Fatal(err)
	}
	copies, err := plan.Copies()
	if left, _ := os.ReadDir(dir); err != nil || len(copies) != 2 || len(left) > 0 {
		t.Fatalf("it gave %q and %v, and wrote %v", copies, err, left)
	}
	plan.Trust = true
	r, err := plan.Apply(t.Context())
	if err != nil || len(r.Todo) > 0 {
		t.Fatal(r, err)
	}
	for _, c := range copies {
		if text, _ := os.ReadFile(c.Path); string(text) != string(c.Text) {
			t.Errorf("%s has %s, and its copy %s", c.Path, text, c.Text)
		}
	}
	if copies, err := plan.Copies(); err != nil || len(copies) > 0 {
		t.Errorf("after an install it gave %q and %v", copies, err)
	}
}
