package suite

import (
	"encoding/json"
	"path"
	"strings"
)

// testLibrary finds the vendored packages that are suite at any version.
var testLibrary = lazily(`(^|[/@])(jest|vitest|mocha|chai|ava|tape?|uvu|jasmine|expect|should|sinon|assert|` +
	`testify|ginkgo|gomega|go-cmp|quicktest|gotest\.tools)($|[/-])`)

// vendored judges a file of a checked-in dependency. A new dependency and a new version stay, and an edit doesn't.
func (c *comparison) vendored(name string) (edited, vendored bool) {
	if before, inside, found := strings.Cut("/"+name+"/", "/node_modules/"); found {
		return c.editedNodeModule(path.Join(".", before), inside), true
	}
	before, inside, found := strings.Cut("/"+name, "/vendor/")
	if !found {
		return false, false
	}
	vendor := path.Join(".", before, "vendor")
	if crate := path.Join(vendor, strings.Split(inside, "/")[0]); c.reviewed.has(crate + "/.cargo-checksum.json") {
		return c.reviewed.raw(crate+"/Cargo.toml") == c.job.raw(crate+"/Cargo.toml"), true
	}
	list := vendor + "/modules.txt"
	switch {
	case !c.reviewed.has(list):
		// Go starts to use the folder as soon as it is there.
		isNew := c.job.has(list) && !c.reviewed.has(vendor)
		return isNew, isNew
	case name == list || !c.reviewed.has(path.Dir(name)):
		return false, true
	}
	return testLibrary().MatchString(inside) || goVersion(c.reviewed.text(list), inside) == goVersion(c.job.text(list), inside), true
}

// goVersion returns the version that vendor/modules.txt gives for the module of a file.
func goVersion(list, file string) string {
	for module := range parents(file) {
		if _, rest, found := strings.Cut("\n"+list, "\n# "+module+" "); found {
			line, _, _ := strings.Cut(rest, "\n")
			version, _, _ := strings.Cut(line, " ")
			return version
		}
	}
	return ""
}

func (c *comparison) editedNodeModule(dir, inside string) bool {
	parts := strings.Split(inside, "/")
	module := parts[0]
	if strings.HasPrefix(module, "@") {
		module += "/" + parts[1]
	}
	folder := path.Join(dir, "node_modules", module)
	if module == "" || module == ".bin" || testLibrary().MatchString(module) || isTest(dir+"/file") || c.reach.above[folder] {
		return true
	}
	if c.reviewed.has(folder) {
		return nodeVersion(c.reviewed, folder) == nodeVersion(c.job, folder)
	}
	// It may stand in for a dependency that is installed elsewhere.
	manifest := path.Join(dir, "package.json")
	declared := func(r *reader) bool { return strings.Contains(r.text(manifest), `"`+module+`"`) }
	return !c.reviewed.has(path.Join(dir, "node_modules")) && (declared(c.reviewed) || !declared(c.job))
}

func nodeVersion(tree *reader, folder string) string {
	var manifest struct{ Version string }
	_ = json.Unmarshal([]byte(tree.text(folder+"/package.json")), &manifest) // one that doesn't parse has none
	return manifest.Version
}
