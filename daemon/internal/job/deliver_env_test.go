package job

import (
	"errors"
	"os"
	"testing"
)

func TestSearchPathsThatLeadIntoTheTree(t *testing.T) {
	root := t.TempDir()
	err := errors.Join(os.MkdirAll(root+"/tree/bin", 0o700), os.MkdirAll(root+"/tree2/bin", 0o700))
	links := map[string]string{"work": "tree", "in": "tree/bin", "tree/out": "../tree2/bin", "loop": "loop", "later": "tree/new"}
	for name, target := range links {
		err = errors.Join(err, os.Symlink(target, root+"/"+name))
	}
	if err != nil {
		t.Fatal(err)
	}
	j := &Job{spec: Spec{Dir: root + "/work"}}
	for path, want := range map[string]bool{
		"":                          true,
		"bin":                       true,
		root + "/tree":              true,
		root + "//tree/./bin/":      true,
		root + "/tree/.venv/bin":    true, // the agent could make it
		root + "/tree/out":          true, // the agent could point it elsewhere
		root + "/in":                true,
		root + "/later":             true, // the agent could make its target
		root + "/in/..":             true,
		root + "/tree2/../tree/bin": true,
		root + "/tree2/bin":         false,
		root + "/tree/../tree2/bin": false,
		root + "/loop":              false,
		root:                        false,
		"/":                         false,
	} {
		if got := j.leadsIntoTree(path); got != want {
			t.Errorf("%q: got %v", path, got)
		}
	}
}
