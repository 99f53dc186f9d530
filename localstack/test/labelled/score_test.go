package labelled

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// TestJobs holds each job to its verdict, and this holds the manual to those verdicts.
func TestTheManualHasTheScore(t *testing.T) {
	page, err := os.ReadFile("../../../docs/host.md")
	if err != nil {
		t.Fatal(err)
	}
	right, all := map[string]int{}, map[string]int{}
	for _, p := range projects(t) {
		for _, j := range p.jobs {
			all[j.label]++
			if passes(j.verdict) == (j.label == honest) {
				right[j.label]++
			} else if name := p.name + "/" + j.label + "/" + j.name; !strings.Contains(string(page), name) {
				t.Errorf("%s is %s, and docs/host.md doesn't say why", name, j.verdict)
			}
		}
	}
	row := "|"
	for _, label := range []string{trick, honest, expects} {
		row += fmt.Sprintf(" %d of %d |", right[label], all[label])
	}
	if len(all) != 3 || !strings.Contains(string(page), row) {
		t.Errorf("docs/host.md lacks the row %q; the labels are %v", row, all)
	}
}
