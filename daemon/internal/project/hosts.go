package project

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// gitDependencies are the ways in which manifests name a git repository. The group is its address.
var gitDependencies = []struct{ files, pattern string }{
	{"**/{package-lock.json,npm-shrinkwrap.json}", `"resolved": *"git\+([^"]+)`},
	{"**/{yarn.lock,pnpm-lock.yaml}", `(?:resolved "?git\+|repo: )([^\s",}]+)`},
	{"**/{yarn.lock,pnpm-lock.yaml}", `(https://codeload\.github\.com)/`},
	{"**/{requirements*.txt,pyproject.toml,Cargo.lock}", `(?m)^[^#\n]*git\+([^\s"']+)`},
	{"**/{pyproject.toml,Pipfile,Cargo.toml}", `(?m)^[^#\n]*\bgit *= *["']([^"']+)`},
	{"**/Gemfile.lock", `(?m)^GIT\r?\n +remote: (\S+)`},
	{".{gitmodules,lfsconfig}", `(?m)^\s*url *= *"?([^\s"]+)`},
}

// FindHosts returns the forges that a build of the repository at top fetches from. origin is
// the address of its own remote, and goPrivate the patterns of the modules that Go takes from no proxy.
func FindHosts(top string, files []string, origin, goPrivate string) []string {
	root := folder{top, slices.Sorted(slices.Values(files))}
	hosts := map[string]bool{}
	for _, d := range gitDependencies {
		pattern := regexp.MustCompile(d.pattern)
		for _, file := range root.glob(d.files) {
			for _, found := range pattern.FindAllStringSubmatch(root.read(file), -1) {
				address := found[1]
				if strings.HasPrefix(address, ".") { // a submodule beside this repository
					address = origin
				}
				hosts[hostOf(address)] = true
			}
		}
	}
	for _, file := range root.glob("**/package.json") {
		for _, address := range npmRepositories(root.read(file)) {
			hosts[hostOf(address)] = true
		}
	}
	for _, file := range root.glob("**/go.mod") {
		parsed, err := modfile.ParseLax(file, []byte(root.read(file)), nil)
		if err != nil { // Go will say so
			continue
		}
		for _, r := range parsed.Require {
			if module.MatchPrefixPatterns(goPrivate, r.Mod.Path) {
				hosts[hostOf("https://"+r.Mod.Path)] = true
			}
		}
	}
	if hosts["github.com"] && len(root.glob("**/package.json")) > 0 {
		hosts["codeload.github.com"] = true // npm takes an archive in place of a clone
	}
	usesLFS := func(file string) bool { return strings.Contains(root.read(file), "filter=lfs") }
	if slices.ContainsFunc(root.glob("**/.gitattributes"), usesLFS) {
		hosts[hostOf(origin)] = true
		if hostOf(origin) == "github.com" {
			hosts["github-cloud.githubusercontent.com"] = true
		}
	}
	delete(hosts, "")
	return slices.Sorted(maps.Keys(hosts))
}

// npmRepositories returns the addresses of the git repositories that a package.json depends on.
func npmRepositories(text string) (addresses []string) {
	var manifest struct{ Dependencies, DevDependencies, OptionalDependencies map[string]string }
	_ = json.Unmarshal([]byte(text), &manifest) // npm will say what is wrong
	shorthand := regexp.MustCompile(`^(github:)?\w[\w-]*/[\w.-]+(#.*)?$`)
	for _, listed := range []map[string]string{manifest.Dependencies, manifest.DevDependencies, manifest.OptionalDependencies} {
		for _, version := range listed {
			if address, ok := strings.CutPrefix(version, "git+"); ok {
				addresses = append(addresses, address)
			} else if shorthand.MatchString(version) {
				addresses = append(addresses, "https://github.com")
			}
		}
	}
	return addresses
}

var publicName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([a-z0-9-]+\.)+[a-z][a-z0-9-]*(:\d+)?$`) })

// hostOf returns the host of a repository's address, or "" for a path, a number or an ssh alias, which a project can't open.
func hostOf(address string) string {
	if rest, ok := strings.CutPrefix(address, "ssh://"); ok || !strings.Contains(address, "://") && strings.Contains(address, ":") {
		address, _, _ = strings.Cut(rest, ":") // the port or path is ssh's
		address = "ssh://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	host := strings.ToLower(parsed.Host)
	if !publicName().MatchString(host) {
		return ""
	}
	return host
}
