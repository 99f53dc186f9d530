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
	files := []string{programs.Countersign.Path(t), programs.Local.Path(t), programs.Admin.Path(t)}
	want, err := render(files)
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(filepath.Join(programs.Root(t), "docs", "commands.md"))
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Error("docs/commands.md is not what the programs' help gives; run `make commands`")
	}

	for _, file := range files {
		commands, err := help.Read(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range commands {
			for _, f := range c.Flags {
				if f.Name != "--help" && !strings.Contains(c.Path, " completion") && !strings.Contains(want, f.Text) {
					t.Errorf("the page doesn't explain %s %s", c.Path, f.Name)
				}
			}
		}
	}
}
