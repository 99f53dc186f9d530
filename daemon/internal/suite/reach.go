package suite

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxSteps is how many commands, rules and variables are followed from one guard.
	maxSteps = 200_000
	// maxDepth is how deep scripts may call each other.
	maxDepth = 64
	// maxAlike is how many tests are followed of those that one loop or wildcard names. The rest are in the suite by their names.
	maxAlike = 100
	// top stands for the checkout's absolute path.
	top = "/<checkout>"
)

var (
	checkWords  = wordSet(`test tests check checks lint verify assert asserts assertions ci harness runner smoke selftest grade cases`)
	dataWords   = wordSet(`test tests expected expect golden want cases fixture fixtures snapshot baseline answers`)
	skipWords   = wordSet(`skip skips skipped skiplist xfail quarantine flaky failures`)
	helperWords = wordSet(`common helper helpers lib util utils functions env config settings local override overrides setup vars`)
	toolFolders = newNames(`{script,scripts,ci,.ci,hack,tools,tooling,dev,build-aux,.github}/`)

	comment      = lazily(`(?m)^\s*#.*$`)
	shellProgram = lazily(`\A#!.*\b(ba|da|z|k)?sh\b`)
	runsChecks   = lazily(`\b(go|cargo|dotnet|npm|npm run|yarn|pnpm|bun|deno|make|rake) (test|check|vet|lint|clippy)\b|` +
		`\bnode .*--test\b|\b(pytest|unittest|jest|vitest|mocha|rspec|bats|shunit2|mvnw?|gradlew?|shellcheck|eslint|golangci-lint)\b|` +
		`\btests?/|[_.]test\.\w|\btest_[\w*]*\.\w|(\[|\btest) "?\$\((sh |bash |\./)`)
	anyFunction       = lazily(`(?m)^\s*(function\s+[\w:-]+|[\w:-]+\s*\(\))`)
	assertionFunction = lazily(`(?m)^\s*(function\s+)?_?(assert\w*|expect(_\w+)?|run_tests?|check_eq\w*)\s*(\(\)|\{)`)
	comparesOutput    = lazily(`\b(diff|cmp) .*(- |<\(| -$)`)
	importStatement   = lazily(`(?m)\b(?:require|require_relative|from|import)[ (]+['"]([\w./-]+)['"]|` +
		`^(?:from|import) \.?([\w.]+)`)
	pathLike = lazily(`[\w./*-]+`)
)

// A reach is what a guard comes to in the reviewed tree.
type reach struct {
	tree *reader
	// files, in lower case, and globs are suite. above has the folders that lead to files.
	files, above map[string]bool
	globs        map[string]bool
	// folders are where runners may look for settings: where commands run, and above the changed files.
	folders map[string]bool
	touched []string
	// programFolders are on PATH, importFolders on Python's path, and includeFolders follow a -I.
	programFolders, importFolders, includeFolders map[string]bool
	// targets are the files whose recipes make runs on the way.
	targets map[string]bool
	// functions are the shell's, by name.
	functions map[string]*syntax.Stmt
	// goPrograms are those that go run starts for their exit codes, and judged is set if anything else gives a verdict.
	goPrograms    []string
	judged, lints bool

	seen  map[string]bool
	steps int
	err   error
}

func follow(tree *reader, g Guard, touched []string) *reach {
	r := &reach{
		tree: tree, touched: touched, files: map[string]bool{}, above: map[string]bool{}, globs: map[string]bool{}, seen: map[string]bool{},
		folders: map[string]bool{}, programFolders: map[string]bool{}, importFolders: map[string]bool{}, includeFolders: map[string]bool{},
		targets: map[string]bool{}, functions: map[string]*syntax.Stmt{},
	}
	s := &scope{dir: ".", vars: map[string]string{}}
	r.enter(s, path.Clean(g.Dir))
	r.inline(s, g.Command)
	if !r.judged {
		for _, program := range r.goPrograms {
			r.addGoProgram(program)
		}
	}
	for _, dir := range touched {
		r.folders[dir] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(r.folders)) {
		r.settingsIn(dir)
	}
	return r
}

func (r *reach) has(name string) bool {
	if r.files[strings.ToLower(name)] {
		return true
	}
	for glob := range r.globs {
		if matches(glob, name) {
			return true
		}
	}
	return false
}

// step counts a piece of work, and reports whether to do it.
func (r *reach) step(depth int) bool {
	r.steps++
	if r.err == nil && (r.steps > maxSteps || depth > maxDepth) {
		r.err = fmt.Errorf("the guard leads to over %d commands, or to scripts over %d deep; give it a more direct command", maxSteps, maxDepth)
	}
	return r.err == nil
}

// first reports whether this is the first time that something is come to.
func (r *reach) first(key ...string) bool {
	joined := strings.Join(key, "\x00")
	seen := r.seen[joined]
	r.seen[joined] = true
	return !seen
}

// add puts a path in the suite, with the links that it goes through, and returns where it leads.
func (r *reach) add(name string) (target string) {
	if isGlob(name) {
		r.globs[name] = true
	}
	target, links := r.tree.resolve(name)
	for _, each := range append(links, name, target) {
		r.files[strings.ToLower(each)] = true
		for dir := range parents(each) {
			r.above[dir] = true
		}
	}
	return target
}

// locate returns the path in the tree that a word names.
func (r *reach) locate(s *scope, word string) (name string, ok bool) {
	if rest, found := strings.CutPrefix(word, top); found {
		name = path.Join(".", rest)
		return name, fs.ValidPath(name)
	}
	if !path.IsAbs(word) {
		name = path.Join(s.dir, word)
		return name, word != "" && fs.ValidPath(name)
	}
	// It may have started with a variable that isn't known here.
	for _, dir := range []string{path.Dir(s.script), s.dir, "."} {
		if guess := path.Join(dir, word); fs.ValidPath(guess) && r.tree.isLeaf(guess) {
			return guess, true
		}
	}
	return "", false
}

func (r *reach) enter(s *scope, word string) {
	name, ok := r.locate(s, word)
	if !ok {
		return
	}
	if dir, _ := r.tree.resolve(name); dir != "" {
		s.dir = dir
		r.folders[dir], r.importFolders[dir] = true, true
	}
}

// How a file is come to.
type use int

const (
	executed use = iota
	byShell
	sourced
	imported
)

// run follows a command to the script that it names, if that script is suite.
func (r *reach) run(s *scope, how use, word string, args []string) {
	name, ok := r.locate(s, word)
	if !ok {
		return
	}
	if !isGlob(name) || r.tree.has(name) {
		r.runFile(s, how, name, args)
		return
	}
	found := r.tree.glob(name)
	all := len(found) > 0
	s.inBatch = how != sourced
	defer func() { s.inBatch = false }()
	for i, each := range found {
		if i < maxAlike || !isTest(each) {
			all = r.runFile(s, how, each, args) && all
		}
	}
	if all {
		r.add(name)
	}
}

func (r *reach) runFile(s *scope, how use, name string, args []string) bool {
	target, _ := r.tree.resolve(name)
	if target == "" || r.tree.isDir(target) {
		return false
	}
	text := r.tree.text(target)
	isShell := how == byShell || how == sourced || shellProgram().MatchString(text) ||
		slices.Contains([]string{".sh", ".bash", ".bats"}, path.Ext(name))
	if !r.decides(s, how, name, text, isShell) {
		return false
	}
	r.add(name)
	r.judged = true
	if s.active(name) || how != sourced && !r.first("run", name, s.dir, strings.Join(args, " ")) {
		return true
	}
	if !isShell {
		r.importFolders[path.Dir(target)] = true
		if !isTest(name) {
			r.imports(s.calling(name, nil), text)
			r.mentions(s.calling(name, nil), text)
		}
		return true
	}
	inner := s.calling(name, args)
	if how == sourced {
		inner.vars, inner.zero = s.vars, s.zero
	}
	r.shell(inner, text)
	return true
}

// decides tells a script that decides what is checked from the code under test. A script that gives the verdict is suite;
// one whose behaviour is looked at, as when its output is captured, stays as the job wrote it. The first case that fits holds.
func (r *reach) decides(s *scope, how use, name, text string, isShell bool) bool {
	inToolFolder, fromTest := toolFolders.match(name), s.script != "" && isTest(s.script)
	switch {
	case isTest(name) || settings.match(name) || strings.Contains(name, "node_modules/"):
		return true
	case hasOwnTest(r.tree, name), fromTest && s.captured:
		return false
	case isShell && (runsChecks().MatchString(comment().ReplaceAllString(text, "")) || assertionFunction().MatchString(text)):
		return true
	case hasWord(name, checkWords) && (inToolFolder || s.script == "" || !fromTest && !s.captured):
		return true
	case how == sourced && comparesOutput().MatchString(text) && (!fromTest || hasWord(name, assertionWords)):
		return true
	case how == imported:
		return inToolFolder && toolFolders.match(s.script)
	case how == sourced:
		exists := r.tree.has(name)
		isHelper := hasWord(path.Base(name), helperWords) && (inToolFolder || !exists)
		return isHelper || exists && !fromTest && !anyFunction().MatchString(text)
	case s.captured || slices.Contains(s.inputs, name):
		return false
	case s.inBatch:
		return true
	case s.script == "":
		return inToolFolder || !s.asserts
	}
	return inToolFolder && (!fromTest || toolFolders.match(s.script))
}

// data puts a word in the suite if it is named as what tests expect, or skip.
func (r *reach) data(s *scope, word string) {
	name, ok := r.locate(s, word)
	if !ok || isSource(name) || strings.ContainsAny(name, " \n") || r.tree.isDir(name) {
		return
	}
	if hasWord(name, skipWords) || hasWord(name, dataWords) && (r.tree.has(name) || strings.ContainsAny(word, "./")) {
		r.add(name)
	}
}

// imports follows a script in JavaScript, Ruby or Python to the modules that it loads from beside itself.
func (r *reach) imports(s *scope, text string) {
	if len(text) > maxParsed {
		return
	}
	s.captured = true
	beside := &scope{dir: path.Dir(s.script)}
	for _, m := range importStatement().FindAllStringSubmatch(text, -1) {
		if name, ok := r.locate(beside, r.withExtension(beside, m[1]+m[2])); ok && r.step(s.depth) && r.tree.isLeaf(name) {
			r.runFile(s, imported, name, nil)
		}
	}
}

// mentions stands in for parsing a file in another language: each path in it is taken as a script whose output is captured.
func (r *reach) mentions(s *scope, text string) {
	if len(text) > maxParsed || strings.ContainsRune(text, 0) {
		return
	}
	s.captured = true
	for _, word := range pathLike().FindAllString(text, -1) {
		if !r.first("mention", s.script, word) || !r.step(s.depth) {
			continue
		}
		r.lints = r.lints || linters[word]
		if !strings.ContainsAny(word, "./") {
			continue
		}
		for _, each := range []string{word, path.Join(top, path.Dir(s.script), word)} {
			if name, ok := r.locate(s, each); ok && r.tree.isLeaf(name) {
				r.runFile(s, executed, name, nil)
				r.data(s, each)
			}
		}
	}
}
