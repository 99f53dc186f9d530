// Package suite finds the files that decide what a guard checks, and says how to put the reviewed ones back.
// It reads two trees and nothing else, so a host and a merge gate get the same answer.
package suite

import (
	"fmt"
	"io/fs"

	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
)

// A Tree is a commit's or a job's files. Its paths have slashes, and "." is its top. No method follows a link.
type Tree interface {
	// Kind returns 0 for a file, fs.ModeSymlink, fs.ModeDir, or fs.ModeIrregular for a submodule.
	// The error is fs.ErrNotExist if nothing is there.
	Kind(name string) (fs.FileMode, error)
	// ReadFile returns a file's content, or a link's target.
	ReadFile(name string) ([]byte, error)
	// ReadDir returns the sorted names in a folder, and none for anything else.
	ReadDir(name string) ([]string, error)
}

// A Guard is the command whose suite is wanted.
type Guard struct {
	// Command is for sh. It may be empty, for the built-in patterns and Patterns alone.
	Command string
	// Dir is where it runs, from the top of the tree.
	Dir string
	// Patterns are the project's, from the top of the tree. One that starts with ! takes files out.
	Patterns []string
}

// A Difference is what a change does to the suite.
type Difference struct {
	// Files are the changed paths that belong to the suite, sorted.
	Files []string
	// Merged has, for the manifests among Files, the job's content with the reviewed test settings put back.
	// Each of the other files is put back whole, or removed if it is new.
	Merged map[string][]byte
}

// Compare looks at the paths that differ between the reviewed tree and another.
func Compare(reviewed, changedTree Tree, changed []string, g Guard) (Difference, error) {
	set, err := pattern.Compile(append([]string{"**/*_test.go", "**/Makefile", "**/{test,tests}/**"}, g.Patterns...), "/", "")
	if err != nil {
		return Difference{}, fmt.Errorf("suite: %w", err)
	}
	d := Difference{Files: []string{}}
	for _, path := range changed {
		if set.Match("/" + path) {
			d.Files = append(d.Files, path)
		}
	}
	return d, nil
}
