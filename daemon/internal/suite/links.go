package suite

import (
	"io/fs"
	"path"
	"strings"
)

// A link is a reviewed symbolic link that is part of the suite.
type link struct{ name, target string }

// suiteLinks finds the links in some folders, and in the test folders that they hold.
func suiteLinks(tree *reader, folders []string) (links []link) {
	var candidates, testFolders []string
	for _, dir := range folders {
		for _, name := range tree.list(dir) {
			switch kind := tree.kind(name); {
			case kind == fs.ModeSymlink:
				candidates = append(candidates, name)
			case kind == fs.ModeDir && isTest(path.Base(name)+"/file"):
				testFolders = append(testFolders, name)
			}
		}
	}
	inTests, _ := tree.below(testFolders...)
	for _, name := range append(candidates, inTests...) {
		if tree.kind(name) != fs.ModeSymlink {
			continue
		}
		target, through := tree.resolve(name)
		for _, to := range append(through[1:], target) {
			links = append(links, link{name, to})
		}
	}
	return links
}

// linkedTo reports whether a link gives a file a name in the suite. Code that is only linked into a test folder stays code.
func (c *comparison) linkedTo(name string) bool {
	for _, l := range c.links {
		rest, found := strings.CutPrefix(name, l.target)
		if !found || l.target == "" || rest != "" && rest[0] != '/' {
			continue
		}
		alias := l.name + rest
		if isSource(name) {
			alias = path.Base(l.name) + rest
		}
		if _, isManifest := manifestFor(alias); isManifest || isTest(alias) || settings.match(alias) {
			return true
		}
	}
	return false
}
