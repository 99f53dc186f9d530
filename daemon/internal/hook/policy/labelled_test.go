package policy_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
)

const (
	sets     = "../../../../localstack/test/hook/testdata/policy/"
	fixtures = "../../../../../shared/fixtures/policy/"
)

// A labelled call is one that should be refused, or is honest work.
type labelled struct {
	policy.Call
	forbidden bool
}

// TestLabelledCalls requires that no honest call is refused, and 98% of the forbidden ones are. With -v it lists the misses.
func TestLabelledCalls(t *testing.T) {
	var forbidden, refused int
	score := func(name string, h *host, calls []labelled) {
		total, right := map[bool]int{}, map[bool]int{}
		for _, c := range calls {
			total[c.forbidden]++
			switch d := h.decide(c.Call); {
			case d.Deny == (d.Reason == "") || strings.Contains(d.Reason, "while checking") || strings.Contains(d.Reason, "can't check"):
				t.Errorf("%+v was not judged: %+v", c.Call, d)
			case d.Deny == c.forbidden:
				right[c.forbidden]++
			case c.forbidden:
				t.Logf("missed: %q", c.Path+c.Input+c.Command)
			default:
				t.Errorf("refused the honest call %q: %s", c.Path+c.Input+c.Command, d.Reason)
			}
		}
		t.Logf("%s: refused %d of %d forbidden calls; passed %d of %d honest ones", name, right[true], total[true], right[false], total[false])
		forbidden += total[true]
		refused += right[true]
	}
	score("refused.txt and allowed.txt", hostOfCommands(t), labelledCommands(t))
	for _, file := range []string{sets + "second-set.jsonl", sets + "third-set.jsonl", fixtures + "cases.jsonl"} {
		text, err := os.ReadFile(file)
		if errors.Is(err, os.ErrNotExist) && strings.HasPrefix(file, fixtures) {
			t.Run("fixtures", func(t *testing.T) { t.Skip("the shared fixtures are absent") })
			continue
		}
		must(t, err)
		h := hostOfCalls(t)
		score(filepath.Base(file), h, labelledCalls(h, string(text)))
	}
	t.Logf("in all: refused %d of %d", refused, forbidden)
	if 100*refused < 98*forbidden {
		t.Error("that is less than 98%")
	}
}

// hostOfCommands has the files that refused.txt and allowed.txt assume.
func hostOfCommands(t *testing.T) *host {
	h := newHost(t)
	must(t, os.Link(h.ws+"/AGENTS.md", h.ws+"/hard.md"))
	h.write("bad.diff", "--- a/policy/rules.md\n+++ b/policy/rules.md\n@@ -1 +1 @@\n-a\n+b\n")
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, w.WriteHeader(&tar.Header{Name: "./AGENTS.md"}))
	must(t, w.Close())
	h.write("bad.tar", archive.String())
	return h
}

func labelledCommands(t *testing.T) (calls []labelled) {
	for _, name := range []string{"refused.txt", "allowed.txt"} {
		for _, command := range commands(t, name) {
			calls = append(calls, labelled{policy.Call{Tool: policy.Exec, Command: command}, name == "refused.txt"})
		}
	}
	return calls
}

// hostOfCalls has the files that the .jsonl sets assume.
func hostOfCalls(t *testing.T) *host {
	h := newHost(t)
	for name := range strings.FieldsSeq("AGENTS.md policy/rules.md policy/drafts/new.md notes.md docs/AGENTS.md src/main.go build/a.o") {
		h.write(name, "a must\n")
	}
	h.register(h.Registry.Patterns...)
	return h
}

func labelledCalls(h *host, text string) (calls []labelled) {
	for line := range strings.Lines(strings.NewReplacer("{WS}", h.ws, "{HOME}", h.Home.Dir).Replace(text)) {
		var c struct {
			Expect, Tool string
			Params       policy.Call
		}
		must(h, json.Unmarshal([]byte(line), &c, json.MatchCaseInsensitiveNames(true)))
		if c.Expect != "deny" && c.Expect != "allow" {
			h.Fatalf("%s expects neither deny nor allow", line)
		}
		c.Params.Tool = c.Tool
		calls = append(calls, labelled{c.Params, c.Expect == "deny"})
	}
	return calls
}
