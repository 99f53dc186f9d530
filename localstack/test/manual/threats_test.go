package manual_test

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEachCatchInTheThreatModelNamesATranscript(t *testing.T) {
	page, err := os.ReadFile("../../../docs/threat-model.md")
	if err != nil {
		t.Fatal(err)
	}
	for row := range strings.Lines(string(page)) {
		if !strings.HasPrefix(row, "| ") || strings.HasSuffix(row, "| Test |\n") {
			continue
		}
		names := regexp.MustCompile(`[\w/]+\.txtar`).FindAllString(row, -1)
		if len(names) == 0 {
			t.Errorf("no test for %s", row)
		}
		for _, name := range names {
			if _, err := os.Stat(filepath.Join("..", path.Dir(name), "testdata", path.Base(name))); err != nil {
				t.Error(err)
			}
		}
	}
}
