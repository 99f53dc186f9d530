package suite

import (
	"path"
	"slices"
	"strings"
)

var (
	assertionWords = wordSet(`assert asserts assertions expect expectations matchers must compare`)
	nodeAssert     = lazily(`(\bfrom |\brequire\()['"](node:)?assert(/strict)?['"]`)
)

// onlyTestsUse reports whether a file with an ordinary name is there for the reviewed tests, and not for the product.
func (c *comparison) onlyTestsUse(name string) bool {
	switch {
	case path.Ext(name) == ".go":
		return c.isTestPackage(path.Dir(name))
	case isSource(name):
		return hasWord(name, assertionWords) && nodeAssert().MatchString(c.reviewed.text(name)) && !hasOwnTest(c.reviewed, name)
	}
	return c.isTestInput(name)
}

// isTestPackage reports whether a Go package has no tests, and only tests import it. That can be known only of an
// internal one, since another module may import any other.
func (c *comparison) isTestPackage(dir string) bool {
	at := strings.LastIndex("/"+dir+"/", "/internal/")
	if at < 0 || !c.reviewed.isDir(dir) || slices.ContainsFunc(c.reviewed.list(dir), isTest) {
		return false
	}
	answer, known := c.testPackages[dir]
	if !known {
		answer = c.onlyTestsImport(path.Join(".", dir[:at]), "/"+dir[at:]+`"`)
		c.testPackages[dir] = answer
	}
	return answer
}

func (c *comparison) onlyTestsImport(folder, importPathEnd string) bool {
	found, complete := c.reviewed.below(folder)
	if !complete {
		return false
	}
	imported := false
	for _, name := range found {
		if path.Ext(name) != ".go" || !strings.Contains(c.reviewed.text(name), importPathEnd) {
			continue
		}
		if !isTest(name) {
			return false
		}
		imported = true
	}
	return imported
}

// isTestInput reports whether a test quotes the name of a file beside it, and the code beside it has no use for that file.
func (c *comparison) isTestInput(name string) bool {
	if !c.reviewed.isFile(name) {
		return false
	}
	beside, base := c.codeBeside(path.Dir(name)), path.Base(name)
	quoted := slices.ContainsFunc([]string{`"` + base + `"`, `'` + base + `'`, `"./` + base + `"`, `'./` + base + `'`, "go:embed " + base},
		func(form string) bool { return strings.Contains(beside.tests, form) })
	// Where there is no code, the data is what is tested.
	if !quoted || beside.product == "" || strings.HasPrefix(c.reviewed.text(name), "#!") {
		return false
	}
	return !strings.Contains(beside.product, base) && !strings.Contains(beside.product, "*"+path.Ext(name))
}

// folderCode is the text of a folder's own source files. product is read only if the folder has tests.
type folderCode struct{ tests, product string }

func (c *comparison) codeBeside(dir string) folderCode {
	code, known := c.code[dir]
	if known {
		return code
	}
	read := func(wantTests bool) string {
		var text strings.Builder
		for _, name := range c.reviewed.list(dir) {
			if isSource(name) && isTest(name) == wantTests {
				text.WriteString(c.reviewed.text(name) + "\n")
			}
		}
		return text.String()
	}
	code.tests = read(true)
	if code.tests != "" {
		code.product = read(false)
	}
	c.code[dir] = code
	return code
}
