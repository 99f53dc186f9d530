package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/localstack/internal/help"
	"github.com/countersign/countersign/localstack/internal/programs"
)

func TestThePageIsCurrentAndHasEveryFlag(t *testing.T) {
	commands, err := help.Read(programs.Countersign.Path(t), programs.Local.Path(t), programs.Admin.Path(t))
	if err != nil {
		t.Fatal(err)
	}
	saved, err := os.ReadFile(filepath.Join(programs.Root(t), "docs", "commands.md"))
	if err != nil {
		t.Fatal(err)
	}
	page := render(commands)
	if string(saved) != page {
		t.Error("docs/commands.md is not what the programs' help gives; run `make commands`")
	}
	for _, c := range commands {
		for _, f := range c.Flags {
			if f.Name != "--help" && !strings.Contains(c.Path, " completion") && !strings.Contains(page, f.Text) {
				t.Errorf("the page doesn't explain %s %s", c.Path, f.Name)
			}
		}
	}
}
