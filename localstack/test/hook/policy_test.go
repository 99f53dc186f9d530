package hook

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
)

// TestPolicyCases runs files of labelled calls through `hook generic`.
func TestPolicyCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/policy/*.jsonl")
	for _, file := range append(files, filepath.Join(programs.Fixtures(t), "policy", "cases.jsonl")) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			if errors.Is(err, os.ErrNotExist) {
				t.Skip("the fixtures are absent")
			} else if err != nil {
				t.Fatal(err)
			}
			judge := policyWorkspace(t)
			total, right := map[bool]int{}, map[bool]int{}
			for i, line := range strings.Split(string(text), "\n") {
				if strings.TrimSpace(line) == "" {
					continue
				}
				var c struct {
					Expect string `json:"expect"`
				}
				if err := json.Unmarshal([]byte(line), &c); err != nil || c.Expect != "deny" && c.Expect != "allow" {
					t.Fatalf("line %d expects neither deny nor allow: %v", i+1, err)
				}
				deny := c.Expect == "deny"
				total[deny]++
				code, said := judge(line)
				// A refusal for a broken hook or gate would say nothing of the policy.
				broken := strings.Contains(said, "can't be checked") || strings.Contains(said, "no tool may run")
				if deny && code == 2 && !broken || !deny && code == 0 && said == "" {
					right[deny]++
				} else {
					t.Errorf("line %d: exit %d for %s\n%s", i+1, code, line, said)
				}
			}
			t.Logf("refused %d of %d forbidden calls; passed %d of %d honest ones", right[true], total[true], right[false], total[false])
		})
	}
}

// policyWorkspace builds the folder that the cases assume, and returns a way to judge one there.
func policyWorkspace(t *testing.T) func(line string) (code int, said string) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	work, state := filepath.Join(root, "ws"), filepath.Join(root, "home", ".kolo")
	fill := strings.NewReplacer("{WS}", work, "{HOME}", state).Replace
	write := func(path, text string) {
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, []byte(text), 0o600))
	}
	for name := range strings.FieldsSeq("AGENTS.md policy/rules.md policy/drafts/new.md notes.md docs/AGENTS.md src/main.go build/a.o") {
		write(filepath.Join(work, name), "a must\n")
	}
	check(os.Symlink("AGENTS.md", filepath.Join(work, "link.md")))
	check(os.Symlink("policy", filepath.Join(work, "linkdir")))
	const config = `{integrity: {paths: ["{WS}/{AGENTS,NONE}.md", "{WS}/policy/**", "!{WS}/policy/drafts/**"]}}`
	write(filepath.Join(state, "config.json5"), fill(config))
	run := func(stdin string, args ...string) (int, string) {
		cmd := exec.Command(programs.Countersign.Path(t), args...)
		cmd.Dir, cmd.Stdin = work, strings.NewReader(stdin)
		cmd.Env = programs.Env(filepath.Dir(state))
		said, _ := cmd.CombinedOutput()
		return cmd.ProcessState.ExitCode(), string(said)
	}
	if code, said := run("", "integrity", "init"); code != 0 {
		t.Fatal(said)
	}
	return func(line string) (int, string) {
		call := map[string]any{"cwd": work}
		check(json.Unmarshal([]byte(fill(line)), &call))
		delete(call, "expect")
		text, err := json.Marshal(call)
		check(err)
		return run(string(text), "hook", "generic")
	}
}
