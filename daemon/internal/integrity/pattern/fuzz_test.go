package pattern

import (
	"path/filepath"
	"testing"
)

// A walk is never turned away from a file that matches, and a pattern's negation takes back all of it.
func FuzzMatch(f *testing.F) {
	f.Add("**/{AGENTS,x/[a-c]?}.md", "docs/x/b1.md")
	f.Add(`~/.claude/\{a\}/`, "../home/.claude/{a}/b")
	f.Add("/base/*/**", "a/b/c")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		set, err := Compile([]string{pattern}, "/base", "/home")
		path := filepath.Join("/base", name)
		if err != nil || path == "/" || !set.Match(path) {
			return
		}
		for dir := path; dir != "/"; {
			dir = filepath.Dir(dir)
			if !set.MayMatchBelow(dir) {
				t.Errorf("%s matches, but nothing below %s may", path, dir)
			}
		}
		if none, err := Compile([]string{pattern, "!" + pattern}, "/base", "/home"); err != nil || none.Match(path) {
			t.Errorf("%s isn't excluded: %v", path, err)
		}
	})
}
