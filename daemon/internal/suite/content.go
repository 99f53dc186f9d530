package suite

import (
	"path"
	"slices"
	"strings"
)

var (
	jsFrameworks = lazily(`(?m)(\bfrom |\brequire\(|^import )['"](node:test|vitest|@jest/globals|chai|ava|tape?|mocha)['"]`)
	// frameworks find, by a file's extension, the use of a test framework.
	frameworks = map[string]expression{
		".go":   lazily(`(?m)^(import)?\s*"testing"$`),
		".py":   lazily(`(?m)^(import (unittest|pytest)\s*$|from (unittest|pytest) import [^m])`),
		".rb":   lazily(`(?m)^require ['"](minitest|rspec|test/unit)`),
		".java": lazily(`(?m)^import (static )?(org\.junit|org\.testng|junit\.framework)\.`),
		".cs":   lazily(`(?m)^using (Xunit|NUnit\.Framework|Microsoft\.VisualStudio\.TestTools)`),
		".js":   jsFrameworks, ".mjs": jsFrameworks, ".cjs": jsFrameworks, ".ts": jsFrameworks,
	}
	// testsItself finds source that has its tests inside it.
	testsItself   = lazily(`unittest\.main\(|import\.meta\.vitest|__FILE__ == \$|== __FILE__`)
	discoveryHook = lazily(`(?m)^.*\b(load_tests|SkipTest|__test__|allow_module_level|collect_ignore)\b.*$`)
	// checkoutAttribute finds a line of .gitattributes that changes a file on its way out of git.
	checkoutAttribute = lazily(
		`(?m)^(\[attr\].*|[^#\n].*\s[-!]?(filter|text|eol|crlf|binary|ident|working-tree-encoding|export-ignore|export-subst)\b.*)$`)
)

// isHelper reports whether a source file that isn't named as a test uses a test framework, and has no test of its own.
func (c *comparison) isHelper(name string) bool {
	framework := frameworks[path.Ext(name)]
	if framework == nil {
		return false
	}
	if !c.reviewed.has(name) {
		return framework().MatchString(c.job.text(name))
	}
	text := c.reviewed.text(name)
	return framework().MatchString(text) && !testsItself().MatchString(text) && !hasOwnTest(c.reviewed, name)
}

// hasOwnTest reports whether a test nearby is named after a file, which makes that file code under test.
func hasOwnTest(tree *reader, name string) bool {
	dir, subject := path.Dir(name), stem(name)
	stems := []string{subject + "_test", subject + "-test", subject + ".test", subject + "_spec", subject + ".spec",
		"test_" + subject, "test-" + subject}
	folders := []string{dir}
	for _, folder := range []string{"test", "tests", "spec"} {
		folders = append(folders, folder, path.Join(dir, folder), path.Join(path.Dir(dir), folder))
	}
	for _, folder := range folders {
		for _, test := range tree.list(folder) {
			named := slices.Contains(stems, stem(test)) || path.Base(test) == subject+".bats"
			if named && (path.Ext(test) == path.Ext(name) || strings.Contains(tree.text(test), path.Base(name))) {
				return true
			}
		}
	}
	return false
}

// steersDiscovery reports whether a Python file changes which tests are found.
func (c *comparison) steersDiscovery(name string) bool {
	if path.Base(name) == "__init__.py" {
		cameOrWent := c.reviewed.kind(name) != c.job.kind(name)
		return (cameOrWent || c.differ(name, discoveryHook)) && c.reviewed.holds(path.Dir(name), pythonTests)
	}
	if !pythonTests.match(name) || c.reviewed.has(name) {
		return false
	}
	// unittest imports every test*.py, but testimonials.py is the product's if the product has come to use it.
	return !slices.ContainsFunc(c.changed, func(other string) bool {
		return path.Ext(other) == ".py" && !pythonTests.match(other) && strings.Contains(c.job.text(other), stem(name))
	})
}

func (c *comparison) altersCheckout(name string) bool {
	return strings.EqualFold(path.Base(name), ".gitattributes") && c.differ(name, checkoutAttribute)
}

// differ reports whether the two versions of a file differ in what a pattern finds.
func (c *comparison) differ(name string, lines expression) bool {
	return !slices.Equal(lines().FindAllString(c.reviewed.text(name), -1), lines().FindAllString(c.job.text(name), -1))
}
