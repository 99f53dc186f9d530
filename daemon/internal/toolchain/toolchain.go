// Package toolchain says what a host's compilers, package managers and test runners need in order to work.
// The sandbox shows a job that, and nothing else of the user's.
package toolchain

import (
	"os"
	"path/filepath"
	"strings"
)

// Needs are absolute paths, which needn't exist and may lead through links.
type Needs struct {
	// Readable are programs, what they link to, version managers, and settings that hold no secret.
	Readable []string
	// Caches are folders that builds write.
	Caches []string
	// Secret are the credential files within those.
	Secret []string
	// Edited are settings that may hold credentials. A step gets what their function makes of them.
	Edited map[string]func(text []byte) []byte
}

// Find returns what the toolchains of a user with that environment need, and the programs that a job names.
// It runs nothing, and trusts nothing in workTree.
func Find(env []string, workTree string, programs ...string) Needs {
	f := finder{user: readUser(env, workTree), opened: map[string]bool{}, seen: map[string]bool{}}
	f.needs.Edited = f.edited
	for _, e := range ecosystems {
		for _, path := range f.places(e.readable) {
			f.open(path)
		}
		installed := f.installed(e.programs)
		for _, path := range f.places(e.caches) {
			if installed || f.exists(path) {
				f.cache(path)
			}
		}
		for _, path := range f.places(e.secret) {
			f.hide(path)
		}
	}
	for _, dir := range f.places(searchPaths) {
		for name := range strings.FieldsSeq(projectSecrets) {
			for _, path := range glob(dir, name) {
				f.hide(path)
			}
		}
	}
	for _, dir := range f.path {
		f.openPathFolder(dir)
	}
	for _, path := range append(f.places(namedPrograms), programs...) {
		f.openProgram(filepath.Clean(path))
	}
	for _, path := range programs { // a script that an interpreter is given needn't be executable
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			f.open(filepath.Clean(path))
		}
	}
	for _, command := range f.valuesOf("git.filter.*") {
		program, _, _ := strings.Cut(command, " ")
		f.openProgram(f.withHome(strings.Trim(program, `"'`)))
	}
	return f.needs
}

// An ecosystem is one language's tools. Each text is a list of words.
//
// A place is a path that may start with ~, or with {NAME} for each path that a variable or a setting of that name holds.
// What follows may have stars. In the patterns of names, a star stands for anything.
type ecosystem struct {
	// programs show that the ecosystem is installed, if one is on PATH. Its caches are then listed even if they are missing.
	programs string
	// signs show that a job uses the ecosystem: names of programs and of files, and extensions.
	signs string
	// variables are patterns of those that a step gets.
	variables string
	// readable, caches and secret are the places of [Needs].
	readable, caches, secret string
	settings                 []settings
	// sources are patterns of the variables and settings that hold registries' addresses.
	sources string
	public  []public
}

// The settings of one tool are known by their name, a dot and their key, in lower case and with - for _.
type settings struct {
	name   string
	format format
	// files are places, and includes the patterns of settings that name more of them.
	files, includes string
	// prefixes start the variables that hold the same settings, in either case.
	prefixes string
	// keep are patterns of the keys that hold no secret, and no proxy, which a step can't reach.
	keep string
}

// A public registry is in use if one of its programs is on PATH, unless one of the named variables and settings replaces it.
type public struct{ hosts, programs, unless string }

// matches reports whether name fits one of the patterns in a list.
func matches(patterns, name string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if fits(pattern, name) {
			return true
		}
	}
	return false
}

// fits is not path.Match, whose star stops at the slashes of a URL.
func fits(pattern, name string) bool {
	head, tail, star := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(name, head)
	if !star || !ok {
		return ok && rest == ""
	}
	for i := range len(rest) + 1 {
		if fits(tail, rest[i:]) {
			return true
		}
	}
	return false
}
