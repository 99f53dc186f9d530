// Package suite finds the files that decide what a guard checks, and says how to put the reviewed ones back.
// It reads two trees and nothing else, so a host and a merge gate get the same answer.
package suite

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/state"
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
	// Merged has what is to stand for those of Files that are only part suite, such as manifests: the job's
	// content with the reviewed part put back. It is the job's bytes if that part is as reviewed.
	// Each of the other files is put back whole, or removed if it is new.
	Merged map[string][]byte
}

// CheckPatterns returns the error that [Compare] would give for a project's patterns.
func CheckPatterns(patterns []string) error {
	_, err := compile(patterns)
	return err
}

func compile(patterns []string) (*pattern.Set, error) {
	set, err := pattern.Compile(patterns, "/", "")
	if err != nil {
		return nil, fmt.Errorf("suite: %w", err)
	}
	return set, nil
}

// A comparison is one call of Compare.
type comparison struct {
	reviewed, job *reader
	changed       []string
	project       *pattern.Set
	reach         *reach
	links         []link
	rustMoves     map[string]string
	stems         map[string]bool
	testPackages  map[string]bool
	code          map[string]folderCode
}

// Compare looks at the paths that differ between the reviewed tree and another.
func Compare(reviewed, changedTree Tree, changed []string, g Guard) (Difference, error) {
	project, err := compile(g.Patterns)
	if err != nil {
		return Difference{}, err
	}
	d := Difference{Files: []string{}, Merged: map[string][]byte{}}
	if len(changed) == 0 {
		return d, nil
	}
	c := &comparison{reviewed: newReader(reviewed), job: newReader(changedTree), project: project}
	c.testPackages, c.code = map[string]bool{}, map[string]folderCode{}
	c.changed = slices.Compact(slices.Sorted(slices.Values(changed)))
	c.reach = follow(c.reviewed, g, foldersOf(c.changed))
	c.links = suiteLinks(c.reviewed, slices.Sorted(maps.Keys(c.reach.folders)))
	c.rustMoves = c.movedRustTests()

	files := map[string]bool{}
	for _, name := range c.changed {
		merged, inSuite := c.judge(name)
		if inSuite {
			files[name] = true
		}
		if merged != nil {
			d.Merged[name] = merged
		}
	}
	c.clearTheWay(files)
	for _, err := range []error{c.reviewed.err, c.job.err, c.reach.err} {
		if err != nil {
			return Difference{}, fmt.Errorf("suite: %w", err)
		}
	}
	d.Files = slices.AppendSeq(d.Files, maps.Keys(files))
	slices.Sort(d.Files)
	return d, nil
}

// judge says whether a changed path is in the suite, and gives its content if it isn't to be put back whole.
func (c *comparison) judge(name string) (merged []byte, inSuite bool) {
	switch {
	case name == state.ProjectFile:
		return nil, true
	case c.project.Excludes("/" + name):
		return nil, false
	case c.project.Match("/" + name):
		return nil, true
	}
	if edited, vendored := c.vendored(name); vendored {
		return nil, edited || c.reach.has(name)
	}
	if m, isManifest := manifestFor(name); isManifest && !fixtures.match(name) {
		return c.judgeManifest(name, m)
	}
	if c.belongs(name) {
		return c.withNewSources(name), true
	}
	if path.Ext(name) == ".rs" {
		return c.judgeRust(name)
	}
	return nil, false
}

// belongs reports whether the whole of a file is suite.
func (c *comparison) belongs(name string) bool {
	if c.named(name) || c.linkedTo(name) {
		return true
	}
	// A link or a submodule may stand for a folder.
	if c.reviewed.isPointer(name) || c.job.isPointer(name) {
		if c.named(name+"/file") || c.shadows(name+"/__init__.py") || c.project.Match("/"+name+"/file") || c.reach.above[name] {
			return true
		}
	}
	return c.shadows(name) || c.isHelper(name) || c.onlyTestsUse(name) || c.steersDiscovery(name) || c.altersCheckout(name)
}

func (c *comparison) named(name string) bool {
	return isTest(name) || settings.match(name) || c.reach.has(name) || c.reach.lints && lintSettings.match(name) || c.inSpecFolder(name)
}

// clearTheWay adds the job's files that stand where a reviewed one needs a folder, or inside what has to be a file again.
func (c *comparison) clearTheWay(files map[string]bool) {
	restored, needed := map[string]bool{}, map[string]bool{}
	for name := range files {
		if c.reviewed.isLeaf(name) {
			restored[name] = true
			for dir := range parents(name) {
				needed[dir] = true
			}
		}
	}
	for _, name := range c.changed {
		inTheWay := needed[name]
		for dir := range parents(name) {
			inTheWay = inTheWay || restored[dir]
		}
		if inTheWay {
			files[name] = true
		}
	}
}
