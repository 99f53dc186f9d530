package project

import (
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/saved"
)

const maxManifest = 4 << 20

// A recipe is how one ecosystem tests a folder. Either command may be empty.
type recipe struct {
	// from is the file that gave it away.
	from string
	// install gets what a clean checkout lacks.
	install, test string
}

var ecosystems = []func(folder) recipe{golang, node, python, rust, java, ruby, dotnet}

// notTheProject are the folders whose tests say nothing of the project.
var notTheProject = []string{"docs", "example", "examples", "fixtures", "node_modules", "samples", "testdata", "third_party", "vendor"}

// FindGuard returns a command that tests a clean checkout of the repository at top, and the files that it
// went by, or "". files are those that such a checkout has: one that git ignores is no use to a guard.
func FindGuard(top string, files []string) (guard string, from []string) {
	root := folder{top, slices.Sorted(slices.Values(files))}
	if guard, from := root.guard(); guard != "" {
		return guard, from
	}
	var parts []string
	for name, sub := range root.subfolders() {
		if part, subFrom := sub.guard(); part != "" {
			parts = append(parts, "(cd "+quote("./"+name)+" && "+part+")")
			for _, file := range subFrom {
				from = append(from, name+"/"+file)
			}
		}
	}
	if len(parts) > 0 {
		return strings.Join(parts, " && "), from
	}
	// Python needs no manifest, but most repositories with a stray script aren't Python's.
	if r := pythonTests(root); r.test != "" {
		return and(r.install, r.test), []string{r.from}
	}
	return "", nil
}

// guard runs the tests of every ecosystem in the folder, unless its Makefile knows how to.
func (f folder) guard() (guard string, from []string) {
	target := makeTarget(f)
	var steps []string
	for _, ecosystem := range ecosystems {
		r := ecosystem(f)
		step := r.install
		if target.test == "" && r.test != "" {
			step = and(r.install, r.test)
		} else if target.test == "" || step == "" {
			continue
		}
		steps, from = append(steps, step), append(from, r.from)
	}
	if target.test != "" {
		steps, from = append(steps, target.test), append(from, target.from)
	}
	return and(steps...), from
}

func makeTarget(f folder) recipe {
	file := f.first("GNUmakefile", "makefile", "Makefile")
	text := f.read(file)
	for _, target := range []string{"test", "tests", "check"} {
		// A rule may have several targets, and := assigns a variable.
		if regexp.MustCompile(`(?m)^(?:[\w./-]+ +)*` + target + `(?: +[\w./-]+)* *::?(?:[^=:]|$)`).MatchString(text) {
			return recipe{from: file, test: "make " + target}
		}
	}
	return recipe{}
}

func and(commands ...string) string {
	return strings.Join(slices.DeleteFunc(commands, func(c string) bool { return c == "" }), " && ")
}

// quote makes a file's name one word of a command.
func quote(name string) string {
	if strings.HasPrefix(name, "-") {
		name = "./" + name
	}
	if word, err := syntax.Quote(name, syntax.LangPOSIX); err == nil {
		return word
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'" // it has a control character
}

// A folder is part of a repository, as a clean checkout has it.
type folder struct {
	dir   string
	files []string // at any depth, sorted
}

func (f folder) has(name string) bool {
	_, found := slices.BinarySearch(f.files, name)
	return found
}

// first returns the first of names that is there, or "".
func (f folder) first(names ...string) string {
	if i := slices.IndexFunc(names, f.has); i >= 0 {
		return names[i]
	}
	return ""
}

// glob lists the files whose paths match.
func (f folder) glob(pattern string) []string {
	return slices.DeleteFunc(slices.Clone(f.files), func(name string) bool {
		return !doublestar.MatchUnvalidated(pattern, name) || slices.ContainsFunc(strings.Split(path.Dir(name), "/"), isForeign)
	})
}

func isForeign(name string) bool {
	return name != "." && (strings.HasPrefix(name, ".") || slices.Contains(notTheProject, name))
}

// read returns a file's text, and "" for one that is missing or can't be read.
func (f folder) read(name string) string {
	if !f.has(name) {
		return ""
	}
	file, _, err := durable.Open(filepath.Join(f.dir, name))
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := saved.ReadAll(file, maxManifest)
	return string(text)
}

// script returns the command that runs one of the project's own scripts, or else the installed program.
func (f folder) script(name, installed string) string {
	info, err := os.Stat(filepath.Join(f.dir, name))
	switch {
	case !f.has(name) || err != nil:
		return installed
	case info.Mode()&0o100 == 0: // as when it was committed from Windows
		return "sh ./" + name
	}
	return "./" + name
}

func (f folder) subfolders() iter.Seq2[string, folder] {
	files := map[string][]string{}
	for _, file := range f.files {
		if name, rest, deeper := strings.Cut(file, "/"); deeper && !isForeign(name) {
			files[name] = append(files[name], rest)
		}
	}
	return func(yield func(string, folder) bool) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if !yield(name, folder{filepath.Join(f.dir, name), files[name]}) {
				return
			}
		}
	}
}
