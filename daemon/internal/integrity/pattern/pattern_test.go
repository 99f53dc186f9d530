package pattern

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWalkAndMatchAgree(t *testing.T) {
	base := filepath.Join(t.TempDir(), "[a]{b}*")
	files := strings.Fields(".h a.md p/b.md p/d/c.md w1/S.md w2/C.md")
	for _, name := range files {
		path := filepath.Join(base, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("..", filepath.Join(base, "p/d/loop")); err != nil {
		t.Fatal(err)
	}
	for patterns, names := range map[string]string{
		"*": ".h a.md", "p": "p/b.md p/d/c.md", "!p/d p/**": "p/b.md", "w?/{S,{C,X}}.md": "w1/S.md w2/C.md",
		"w[!1]/": "w2/C.md", "**/[a-c].md !**/d": "a.md p/b.md", "~/b.md": "p/b.md", "*/** !w*/**": "p/b.md p/d/c.md", "none": "",
	} {
		set, err := Compile(strings.Fields(patterns), base, base+"/p")
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, name := range files {
			path, in := filepath.Join(base, name), slices.Contains(strings.Fields(names), name)
			if in {
				want = append(want, path)
			}
			if set.Match(path) != in {
				t.Errorf("%s: Match(%s) is %v", patterns, name, !in)
			}
		}
		if found, err := set.Walk(t.Context()); err != nil || !slices.Equal(found.Paths, want) {
			t.Errorf("%s: %v, %v", patterns, found, err)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, bad := range []string{"", "!", "[a", "{a", "~x/a", "~/a", "*/../a", strings.Repeat("{a,b}", 40)} {
		if _, err := Compile([]string{bad}, "/", ""); err == nil {
			t.Errorf("%q compiled", bad)
		}
	}
}

func TestFoldersThatAllLinkToEachOther(t *testing.T) {
	base := t.TempDir()
	for _, from := range "abcdefghijkl" {
		err := os.Mkdir(filepath.Join(base, string(from)), 0o700)
		for _, to := range "abcdefghijkl" {
			err = errors.Join(err, os.Symlink("../"+string(to), filepath.Join(base, string(from), string(to))))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := new(Set).Below(base).Walk(t.Context()); err == nil || !strings.Contains(err.Error(), "routes") {
		t.Errorf("got %v", err)
	}
}

func TestUnreadableFolder(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root reads every folder")
	}
	base := t.TempDir()
	shut := filepath.Join(base, "shut")
	if err := os.Mkdir(shut, 0); err != nil {
		t.Fatal(err)
	}
	set := new(Set).Below(base)
	if _, err := set.Walk(t.Context()); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
	if _, err := set.Without(shut).Walk(t.Context()); err != nil {
		t.Errorf("excluded: %v", err)
	}
}

func TestMayMatchBelow(t *testing.T) {
	for patterns, want := range map[string]string{
		"A.md":          ".",
		"p/d/*.md":      ". p p/d",
		"*/A.md":        ". p q",
		"p":             ". p p/d p/d/e",
		"**/A.md !p/d":  ". p q",
		"**/A.md !p/*x": ". p p/d p/d/e q",
	} {
		set, err := Compile(strings.Fields(patterns), "/top", "")
		if err != nil {
			t.Fatal(err)
		}
		got := slices.DeleteFunc(strings.Fields(". p p/d p/d/e q"),
			func(dir string) bool { return !set.MayMatchBelow(filepath.Join("/top", dir)) })
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: would search %q, want %s", patterns, got, want)
		}
	}
}

func TestUncleanPathsAndNeighbours(t *testing.T) {
	set, err := Compile([]string{"p", "!p/d"}, "/top/", "")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{
		"/top/p": true, "/top//p/./a": true, "/top/q/../p/a": true, "/top/p/d/../a": true, "/top/p/d2": true, "/top/p/..a": true,
		"/top/p2/a": false, "/top/p/../a": false, "/top/p/x/../d/a": false, "top/p/a": false, "": false,
	} {
		if set.Match(path) != want {
			t.Errorf("Match(%q) is %v", path, !want)
		}
	}
}
