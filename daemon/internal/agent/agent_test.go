package agent

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// mentions returns the places where the daemon's source names an agent outside the agents' own files.
// The list of them, the table of their marks on commits and a command's Example may.
func mentions(t *testing.T, daemon fs.FS) (found []string) {
	var names []string
	for _, a := range All {
		names = append(names, a.Name)
	}
	own := regexp.MustCompile(`^internal/agent/(authorship|` + strings.Join(names, "|") + `)(_\w+)?\.go$`)
	// A cursor is also a place in a list or on a screen, so only the product's spellings count.
	names[slices.Index(names, "cursor")] = `(?-i:[a-z,] Cursor\b|Cursor's|^"cursor"$|\W\.cursor|CURSOR_)`
	naming := regexp.MustCompile("(?i)" + strings.Join(names, "|"))
	err := fs.WalkDir(daemon, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || own.MatchString(name) {
			return err
		}
		source, err := fs.ReadFile(daemon, name)
		if strings.HasPrefix(string(source), "// Code generated") { // such as others' rules for tokens
			return err
		}
		file := token.NewFileSet().AddFile(name, -1, len(source))
		var s scanner.Scanner
		s.Init(file, source, nil, scanner.ScanComments)
		lines := strings.Split(string(source), "\n")
		for pos, kind, text := s.Scan(); kind != token.EOF; pos, kind, text = s.Scan() {
			line := strings.TrimSpace(lines[file.Line(pos)-1])
			if naming.MatchString(text) && !strings.HasPrefix(line, "Example:") && !strings.HasPrefix(line, "var All =") {
				found = append(found, file.Position(pos).String())
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestAnAgentIsOneFile(t *testing.T) {
	daemon := os.DirFS("../..")
	for _, a := range All {
		if _, err := fs.Stat(daemon, "internal/agent/"+a.Name+".go"); err != nil {
			t.Error(err)
		}
	}
	for _, place := range mentions(t, daemon) {
		t.Errorf("%s names an agent; make that a field of Agent, and loop over All", place)
	}
}

func TestAMentionIsFound(t *testing.T) {
	for source, want := range map[string]int{
		`var dir = ".claude"`:            1,
		`var name = "CODEX_HOME"`:        1,
		`func readGemini() {}`:           1,
		`// as Copilot does`:             1,
		`// as Cursor does`:              1,
		`var name = "cursor"`:            1,
		`var cursor int`:                 0,
		"Example: `run --\n  claude -p`": 0,
	} {
		if found := mentions(t, fstest.MapFS{"cli/a.go": {Data: []byte(source)}}); len(found) != want {
			t.Errorf("%s: found %q, want %d", source, found, want)
		}
	}
}

// Tools are looked up among all agents, so the first would hide another's meaning.
func TestAToolsNameHasOneMeaning(t *testing.T) {
	for _, a := range All {
		for action, names := range a.Tools.Actions {
			for _, name := range names {
				if got, _ := FindTool(name); got != Action(action) {
					t.Errorf("%s's %s has action %d, but is found with %d", a.Name, name, action, got)
				}
			}
		}
	}
}

func TestAnInstallableAgentIsComplete(t *testing.T) {
	for _, name := range Installable() {
		a := Named(name)
		if a.Title == "" || a.Folder.Name == "" || a.Settings.Managed == "" || len(a.Policy.User) == 0 ||
			a.Hook.Events[0].Name != a.Hook.Event || a.Hook.refine == nil || a.transcripts.read == nil ||
			a.Hook.TimeoutUnit == 0 || a.Hook.Obstacles == nil {
			t.Errorf("%s lacks something that `hook install` needs: %+v", name, a)
		}
	}
}
