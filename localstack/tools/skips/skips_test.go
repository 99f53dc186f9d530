package main

import (
	"bytes"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestRunsOfGoTest(t *testing.T) {
	const sample = "localstack/tools/skips/testdata/sample"
	for _, c := range []struct {
		test, expected, prints string
		failsInCI              bool
	}{
		{"TestPasses", "", `^ok  \t\S+/sample\t\S+\n$`, false},
		{"TestFails", "", `the cause\n--- FAIL: TestFails .*\nFAIL\n(?s:.*)FAIL\t\S+/sample\t`, false}, // go test's own exit code fails the run
		{"TestDies", "", `last words\n(?s:.*)FAIL\t`, false},
		{"TestSkips", "", `SKIPPED: \S+TestSkips: .*no sandbox`, true},
		{"TestSkips", sample + ".TestSkips", `as expected: \S+TestSkips: .*no sandbox`, false},
		{"TestSubtestSkips", sample + ".TestSubtestSkips", `SKIPPED: \S+TestSubtestSkips/inner: .*no fixture`, true},
		{"TestChildSkips", "", `SKIPPED: \S+TestChildSkips/TestSkips`, true},
	} {
		events, _ := exec.Command("go", "test", "-json", "-run", "^"+c.test+"$", "./testdata/sample").Output() // some fail
		for _, inCI := range []bool{true, false} {
			var out strings.Builder
			err := run(bytes.NewReader(events), &out, strings.Fields(c.expected), inCI)
			if (err != nil) != (inCI && c.failsInCI) || !regexp.MustCompile(c.prints).MatchString(out.String()) {
				t.Errorf("%s, in CI %v: got %v and\n%s", c.test, inCI, err, &out)
			}
		}
	}
}

func TestRunsOfNode(t *testing.T) {
	for text, fails := range map[string]bool{
		"ℹ pass 3\nℹ skipped 0\nℹ todo 0\n":  false,
		"ℹ pass 3\nℹ skipped 10\nℹ todo 0\n": true,
		"ℹ pass 3\nℹ skipped 0\nℹ todo 1\n":  true,
	} {
		var out strings.Builder
		if err := run(strings.NewReader(text), &out, nil, true); (err != nil) != fails || !strings.HasPrefix(out.String(), text) {
			t.Errorf("%q: got %v and %q", text, err, &out)
		}
	}
}
