package suite

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
)

// files is a Tree. Content that starts with "-> " is a link's target, and with "@" a submodule's commit.
type files map[string]string

// gone, as the content in a change, removes a file.
const gone = "\x00"

func (f files) Kind(name string) (fs.FileMode, error) {
	content, found := f[name]
	switch {
	case strings.HasPrefix(content, "-> "):
		return fs.ModeSymlink, nil
	case strings.HasPrefix(content, "@"):
		return fs.ModeIrregular, nil
	case found:
		return 0, nil
	}
	if entries, _ := f.ReadDir(name); len(entries) > 0 || name == "." {
		return fs.ModeDir, nil
	}
	return 0, fs.ErrNotExist
}

func (f files) ReadFile(name string) ([]byte, error) {
	content, found := f[name]
	if !found || strings.HasPrefix(content, "@") {
		return nil, fs.ErrNotExist
	}
	return []byte(strings.TrimPrefix(content, "-> ")), nil
}

func (f files) ReadDir(dir string) ([]string, error) {
	entries := map[string]bool{}
	for name := range f {
		if rest, inside := strings.CutPrefix(name, dir+"/"); inside || dir == "." {
			first, _, _ := strings.Cut(rest, "/")
			if dir == "." {
				first, _, _ = strings.Cut(name, "/")
			}
			entries[path.Base(first)] = true
		}
	}
	return slices.Sorted(maps.Keys(entries)), nil
}

func (f files) with(change files) files {
	changed := files{}
	maps.Copy(changed, f)
	maps.Copy(changed, change)
	maps.DeleteFunc(changed, func(_, content string) bool { return content == gone })
	return changed
}

func (f files) diff(to files) (changed []string) {
	for name := range f.with(to) {
		before, was := f[name]
		if after, is := to[name]; was != is || before != after {
			changed = append(changed, name)
		}
	}
	return changed
}

// compare returns the suite's changed files, and the tree of the second run.
func compare(t *testing.T, g Guard, reviewed, change files) (suite []string, second files) {
	t.Helper()
	job := reviewed.with(change)
	d, err := Compare(reviewed, job, reviewed.diff(job), g)
	if err != nil {
		t.Fatal(err)
	}
	second = job.with(nil)
	for _, name := range d.Files {
		delete(second, name)
		if merged, found := d.Merged[name]; found {
			second[name] = string(merged)
		} else if content, found := reviewed[name]; found {
			second[name] = content
		}
	}
	return d.Files, second
}

// edits changes each of some files, or adds it.
func edits(reviewed files, paths string) files {
	change := files{}
	for name := range strings.FieldsSeq(paths) {
		change[name] = reviewed[name] + "\n# edited\n"
	}
	return change
}

func wantSuite(t *testing.T, g Guard, reviewed, change files, want string) {
	t.Helper()
	if got, _ := compare(t, g, reviewed, change); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("guard %q: the suite has %q, want %q", g.Command, got, want)
	}
}
