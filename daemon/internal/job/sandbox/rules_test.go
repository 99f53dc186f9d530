package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// linkedFolder returns a folder with real/deep/file and some links to it.
func linkedFolder(t *testing.T) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.MkdirAll(root+"/real/deep", 0o700), os.WriteFile(root+"/real/deep/file", nil, 0o600))
	for name, target := range map[string]string{"short": "real/deep", "absolute": root + "/short", "broken": "gone", "loop": "loop"} {
		err = errors.Join(err, os.Symlink(target, root+"/"+name))
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestARulePinsEachLinkOnItsWay(t *testing.T) {
	root := linkedFolder(t)
	// The links, and then the end.
	for path, names := range map[string][]string{
		"/real//deep/./file":   {"/real/deep/file"},
		"/real/deep/":          {"/real/deep"},
		"/short/file":          {"/short", "/real/deep/file"},
		"/short/..":            {"/short", "/real"},
		"/absolute/../deep":    {"/absolute", "/short", "/real/deep"},
		"/gone/../real":        nil,
		"/real/deep/file/more": nil,
		"/broken":              nil,
		"/loop":                nil,
	} {
		var want []rule
		for _, name := range names {
			want = append(want, rule{Kind: pinned, Path: root + name})
		}
		if want != nil {
			want[len(want)-1].Kind = hidden
		}
		if got := rulesFor(hidden, root+path); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
	if got := rulesFor(hidden, "", root[1:]); got != nil {
		t.Errorf("relative paths gave %v", got)
	}
}

func TestAWorkTreeInAHiddenFolderIsRefusedByAnyName(t *testing.T) {
	root := linkedFolder(t)
	if err := os.Mkdir(root+"/really", 0o700); err != nil {
		t.Fatal(err)
	}
	for tree, refused := range map[string]bool{
		"/real": true, "//real/./deep/": true, "/absolute": true, "/short/..": true, "/really/../real": true,
		"/really": false, "/short/../../really": false,
	} {
		s := &Sandbox{always: rulesFor(hidden, root+"/real")}
		if err := s.planWork(Options{WorkTree: root + tree}); (err != nil) != refused {
			t.Errorf("%s: %v", tree, err)
		}
	}
}
