package suite

import (
	"path"
	"strings"
)

var (
	// setupFlags name a runner's settings, or code that it loads before the tests.
	setupFlags = wordSet(`-c --config --config-file --configuration --rcfile --options --opts -r --require --import --loader --file`,
		`--experimental-loader --preload --env-file --setupFiles --setupFilesAfterEnv --globalSetup --test-global-setup --test-reporter`,
		`--reporter --helper -p --project --settings -s --init-script --justfile --taskfile --rakefile -f -exec -overlay -modfile`)
	// sourceFlags take the code under test as their value.
	sourceFlags = wordSet(`--cov --source --include --exclude --ignore --collectCoverageFrom --test-coverage-include --findRelatedTests`,
		`--rootdir -t -k -m -I`)

	runnerSettings = newNames(`{jest,vitest,vite,ava,playwright}.config.* .mocharc* jasmine.json package.json {.,}pytest.{ini,toml}`,
		`pyproject.toml setup.cfg tox.ini conftest.py .rspec cargo.toml bunfig.toml`)
	// setting finds a key that names tests or setup files, and its value: a list, a string or the rest of the line.
	// It reads JavaScript, JSON, YAML, TOML and INI alike, since a settings file in JavaScript can't be parsed without running it.
	setting = lazily(`\b(setupFiles|setupFilesAfterEnv|globalSetup|globalTeardown|testRunner|testEnvironment|testSequencer|` +
		`testResultsProcessor|snapshotResolver|snapshotSerializers|reporters?|preset|require|preload|spec|helpers|testMatch|testDir|` +
		`pytest_plugins|python_files|testpaths|pythonpath|addopts)["']?[ \t]*[:=][ \t]*(\[[^\]]*\]|"[^"]*"|'[^']*'|.*(?:\n[ \t]+.*)*)`)
	settingWord = lazily(`[\w.*/=<>-]+(\{[\w,]+\})?`)
	cargoFile   = lazily(`(?m)(?:^\[\[test\]\][^\[]*?^path|^build)\s*=\s*"([^"]+)"`)
)

// runner follows the arguments of a test runner.
func (r *reach) runner(s *scope, program string, args []string) {
	r.judged = true
	if glob, _ := option(args, "--doctest-glob"); glob != "" {
		r.add(path.Join(s.dir, "**", glob))
	}
	if program == "unittest" {
		glob, rest := option(args, "-p", "--pattern")
		if glob != "" && glob != "*.py" {
			r.add(path.Join(s.dir, "**", glob))
		}
		start, rest := option(rest, "-s", "--start-directory")
		args = append(rest, start)
	}
	doctests := strings.Contains(strings.Join(args, " "), "--doctest")
	for _, word := range r.flags(s, args) {
		if !doctests || path.Ext(word) != ".py" && path.Ext(word) != "" {
			file, _, _ := strings.Cut(word, "::")
			r.testOperand(s, r.withExtension(s, file))
		}
	}
}

// testOperand takes a file or a wildcard as tests. A folder may hold the code too, so it has to be named as tests are.
func (r *reach) testOperand(s *scope, word string) {
	name, ok := r.locate(s, word)
	switch {
	case !ok:
	case r.tree.isDir(name):
		r.importFolders[name] = r.importFolders[name] || !r.tree.has(name+"/__init__.py")
		if hasWord(path.Base(name), checkWords) {
			r.add(name + "/**")
		}
	case isGlob(name):
		if hasWord(name, checkWords) || stem(name) != "*" {
			r.add(name)
		}
	case r.tree.has(name) && !hasOwnTest(r.tree, name):
		r.add(name)
		if path.Ext(name) == ".bats" {
			r.runFile(s, byShell, name, nil)
		}
	}
}

// flags puts the files that flags name in the suite, and returns the operands.
func (r *reach) flags(s *scope, args []string) (rest []string) {
	for i := 0; i < len(args); i++ {
		flag, value, attached := strings.Cut(args[i], "=")
		if !isFlag(flag) {
			rest = append(rest, args[i])
			continue
		}
		if !attached && (setupFlags[flag] || sourceFlags[flag]) && i+1 < len(args) && !isFlag(args[i+1]) {
			i++
			value = args[i]
		}
		if setupFlags[flag] {
			r.setupFile(s, value)
		}
	}
	return rest
}

func (r *reach) setupFile(s *scope, word string) {
	name, ok := r.locate(s, r.withExtension(s, word))
	if !ok || r.tree.isDir(name) || hasOwnTest(r.tree, name) || !r.tree.has(name) && path.Ext(name) == "" {
		return
	}
	if target := r.add(name); target != "" {
		r.readSettings(path.Dir(name), target)
	}
}

// withExtension returns the file that a module's name stands for, or else the word itself.
func (r *reach) withExtension(s *scope, word string) string {
	dotted := strings.ReplaceAll(word, ".", "/")
	for _, each := range []string{word, word + ".js", word + ".cjs", word + ".mjs", word + ".ts", word + ".rb", dotted + ".py"} {
		if name, ok := r.locate(s, each); ok && r.tree.isLeaf(name) {
			return each
		}
	}
	return word
}

func (r *reach) settingsIn(dir string) {
	for _, name := range r.tree.list(dir) {
		if runnerSettings.match(name) && !strings.Contains(name, "node_modules/") {
			r.readSettings(dir, name)
		}
	}
}

// readSettings follows a runner's settings to the tests and setup files that they name.
func (r *reach) readSettings(dir, name string) {
	if !r.first("settings", name) {
		return
	}
	s, text := &scope{dir: dir, vars: map[string]string{}}, r.tree.text(name)
	switch path.Base(name) {
	case ".rspec":
		r.flags(s, strings.Fields(text))
	case "Cargo.toml":
		for _, m := range cargoFile().FindAllStringSubmatch(text, -1) {
			r.setupFile(s, m[1])
		}
	case "package.json":
		text = runnerSections(text)
	}
	for _, m := range setting().FindAllStringSubmatch(text, -1) {
		words := settingWord().FindAllString(strings.ReplaceAll(m[2], "<rootDir>", "."), -1)
		if m[1] == "addopts" {
			r.flags(s, words)
			continue
		}
		for _, word := range words {
			switch m[1] {
			case "python_files":
				r.testOperand(s, "**/"+word)
			case "pythonpath":
				r.importFolders[path.Join(dir, word)] = true
			case "spec", "helpers", "testMatch", "testDir", "testpaths":
				r.testOperand(s, word)
			default:
				r.setupFile(s, word)
			}
		}
	}
}
