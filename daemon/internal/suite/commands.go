package suite

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

var (
	shells       = wordSet(`sh bash dash zsh ksh`)
	interpreters = wordSet(`python pypy node nodejs ruby perl php lua tsx ts-node pwsh`)
	// wrappers run the rest of their words as a command.
	wrappers = wordSet(`env exec command time timeout nice nohup stdbuf xargs xvfb-run npx bunx uvx c8 nyc cross-env`)
	// runWrappers do so after "run" or "exec".
	runWrappers     = wordSet(`uv poetry pipenv pdm hatch rye bundle mise`)
	packageManagers = wordSet(`npm yarn pnpm bun`)
	// runners take tests as their operands.
	runners = wordSet(`pytest py.test unittest nose2 nosetests jest vitest mocha ava tap tape uvu jasmine rspec bats prove shellspec`)
	// builders take settings in flags, and sources as operands.
	builders = wordSet(`go cargo mvn mvnw gradle gradlew dotnet tsc playwright cypress karma gotestsum`)
	linters  = wordSet(`golangci-lint staticcheck revive eslint prettier biome stylelint oxlint xo jshint ruff flake8 pylint mypy pyright`,
		`black isort bandit clippy fmt format rubocop standardrb shellcheck shfmt yamllint markdownlint codespell pre-commit`,
		`checkstyle:check spotbugs:check pmd:check checkstyleMain detekt`)
	// taskFiles are those of the task runners whose recipes are searched for paths, and not parsed.
	taskFiles = map[string]*names{
		"just": newNames(`{.,}justfile`), "task": newNames(`taskfile.{yml,yaml}`), "rake": newNames(`rakefile{,.rb}`),
		"tox": newNames(`tox.{ini,toml}`), "nox": newNames(`noxfile.py`),
	}
	otherTools = wordSet(`make diff cmp grep sed awk cat sort git find ls wc cc gcc clang java javac rustc`)

	versionSuffix = lazily(`^(python|pypy|ruby)[\d.]+$`)
	assignment    = lazily(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	codeFlag      = lazily(`^(-[a-z]*c|-e|--eval)$`)
	wrapperOption = lazily(`^(-|\d+[smh]?$)`)
)

func isTool(name string) bool {
	name = versionSuffix().ReplaceAllString(name, "$1")
	return shells[name] || interpreters[name] || wrappers[name] || packageManagers[name] || runners[name] || builders[name] ||
		otherTools[name] || taskFiles[name] != nil
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

func operands(args []string) []string { return slices.DeleteFunc(slices.Clone(args), isFlag) }

// option returns the value of the last of some flags, and the other words.
func option(args []string, flags ...string) (value string, rest []string) {
	for i := 0; i < len(args); i++ {
		flag, attached, hasValue := strings.Cut(args[i], "=")
		switch {
		case !slices.Contains(flags, flag):
			rest = append(rest, args[i])
		case hasValue:
			value = attached
		case i+1 < len(args):
			i++
			value = args[i]
		}
	}
	return value, rest
}

func (r *reach) command(s *scope, words []string) {
	if len(words) == 0 || !r.step(s.depth) {
		return
	}
	name, args := versionSuffix().ReplaceAllString(path.Base(words[0]), "$1"), words[1:]
	if m := assignment().FindStringSubmatch(words[0]); m != nil {
		r.set(s, m[1], m[2])
		r.command(s, args)
		return
	}
	if strings.Contains(words[0], "/") {
		r.run(s, executed, words[0], args)
	} else {
		r.onPath(s, words[0], args)
	}
	r.lints = r.lints || linters[name] || builders[name] && slices.ContainsFunc(args, func(arg string) bool { return linters[arg] })
	_, isFunction := s.vars[name+"()"]
	r.searchPaths(s, args)
	if runners[name] || builders[name] {
		r.lists(s, args)
	}
	switch {
	case wrappers[name]:
		r.wrapped(s, args)
	case runWrappers[name] && len(args) > 0 && (args[0] == "run" || args[0] == "exec"), name == "coverage" && len(args) > 0:
		r.wrapped(s, args[1:])
		r.interpreter(s, name, args[1:])
	case shells[name]:
		r.shellCommand(s, args)
	case interpreters[name]:
		r.interpreter(s, name, args)
	case name == "make" || name == "gmake":
		r.make(s.subshell(), args)
	case packageManagers[name]:
		r.packageManager(s.subshell(), args)
	case name == "run-s" || name == "run-p" || name == "npm-run-all":
		for _, script := range operands(args) {
			r.packageScript(s, script)
		}
	case name == "turbo" || name == "lerna":
		r.packageManager(s.subshell(), append([]string{"--workspaces"}, args...))
	case runners[name]:
		r.runner(s, name, args)
	case name == "go" && len(args) > 1 && args[0] == "run":
		r.goRun(s, operands(args[1:]))
	case builders[name] || linters[name]:
		r.judged = r.judged || slices.Contains(args, "test")
		r.flags(s, args)
	case taskFiles[name] != nil:
		r.taskRunner(s, name, args)
	case isFunction && len(args) > 0:
		// It may run its arguments, as `step make test` does, or look at what they print.
		inner := s.subshell()
		inner.captured = true
		r.command(inner, args[max(slices.IndexFunc(args, isTool), 0):])
		r.call(inner, name, args)
	default:
		r.utility(s, name, args)
	}
}

// call follows a function's body again, now that its arguments are known.
func (r *reach) call(s *scope, function string, args []string) {
	body := r.functions[function]
	if body == nil {
		return
	}
	delete(r.functions, function) // so that it doesn't call itself for ever
	s.args = args
	r.statement(s, body)
	r.functions[function] = body
}

func (r *reach) searchPaths(s *scope, args []string) {
	for i, arg := range args {
		folder, found := strings.CutPrefix(arg, "-I")
		if found && folder == "" && i+1 < len(args) {
			folder = args[i+1]
		}
		if !found {
			continue
		}
		if dir, ok := r.locate(s, folder); ok {
			r.includeFolders[dir] = true
		}
	}
}

// lists puts in the suite the files whose contents are among some words, since they choose what is run.
func (r *reach) lists(s *scope, words []string) {
	for _, word := range words {
		if file, found := strings.CutPrefix(word, contentOf); found {
			r.list(s, file)
		}
	}
}

func (r *reach) list(s *scope, word string) {
	if name, ok := r.locate(s, word); ok && !isSource(name) {
		r.add(name)
	}
}

func (r *reach) onPath(s *scope, program string, args []string) {
	for _, dir := range slices.Sorted(maps.Keys(r.programFolders)) {
		if name := path.Join(dir, program); r.tree.isLeaf(name) {
			r.runFile(s, executed, name, args)
		}
	}
}

func (r *reach) wrapped(s *scope, args []string) {
	if start := slices.IndexFunc(args, func(arg string) bool { return !wrapperOption().MatchString(arg) }); start >= 0 {
		r.command(s, args[start:])
	}
}

// utility follows the shell's own commands, and those that compare files or print paths.
func (r *reach) utility(s *scope, name string, args []string) {
	words := operands(args)
	switch {
	case name == "pwd":
		s.vars[printed] = path.Join(top, s.dir)
	case name == "git" && slices.Contains(args, "--show-toplevel"):
		s.vars[printed] = top
	case len(words) == 0:
	case name == "cd" || name == "pushd":
		r.enter(s, words[0])
	case name == "." || name == "source":
		r.run(s, sourced, words[0], s.args)
	case name == "load" && path.Ext(s.script) == ".bats":
		r.run(s, sourced, path.Join(top, path.Dir(s.script), strings.TrimSuffix(words[0], ".bash")+".bash"), nil)
	case name == "eval":
		r.inline(s, strings.Join(args, " "))
	case name == "dirname":
		s.vars[printed] = path.Dir(words[0])
	case name == "realpath" || name == "readlink" || name == "ls":
		s.vars[printed] = strings.Join(words, " ")
	case name == "find":
		glob, _ := option(args, "-name")
		s.vars[printed] = path.Join(words[0], "**", glob)
		if at := slices.Index(args, "-exec"); at >= 0 {
			r.inline(s, strings.ReplaceAll(strings.Join(args[at+1:], " "), "{}", s.vars[printed]))
		}
	case name == "diff" || name == "cmp":
		r.compared(s, words)
	case name == "doctest":
		for _, word := range words {
			r.list(s, word)
		}
	case name != "echo" && name != "printf":
		for _, word := range words {
			r.data(s, word)
		}
		if last := words[len(words)-1]; name == "cat" || name == "grep" && len(words) > 1 {
			s.vars[printed] = contentOf + last
		}
	}
}

// compared takes a file that is compared with something made on the spot as what is expected.
func (r *reach) compared(s *scope, words []string) {
	var kept []string
	for _, word := range words {
		r.data(s, word)
		if name, ok := r.locate(s, word); ok && (r.tree.isLeaf(name) || isGlob(name)) {
			kept = append(kept, name)
		}
	}
	if len(kept) == 1 && !isSource(kept[0]) {
		r.add(kept[0])
	}
}

func (r *reach) shellCommand(s *scope, args []string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-n":
			return
		case codeFlag().MatchString(arg) && arg != "-e" && i+1 < len(args):
			r.inline(s, args[i+1])
			return
		case isFlag(arg) && strings.HasSuffix(arg, "o"):
			i++
		case !isFlag(arg):
			r.run(s, byShell, arg, args[i+1:])
			return
		}
	}
}

func (r *reach) interpreter(s *scope, name string, args []string) {
	if slices.Contains(args, "--test") {
		r.runner(s, name, args)
		return
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--check" || codeFlag().MatchString(arg):
			return
		case arg == "-m" && i+1 < len(args):
			r.module(s, args[i+1], args[i+2:])
			return
		case arg == "--run" && i+1 < len(args):
			r.packageScript(s, args[i+1])
			return
		case setupFlags[arg] && i+1 < len(args):
			i++
			r.setupFile(s, args[i])
		case arg == "-I" && name != "python" || arg == "-W" || arg == "-X":
			i++
		case isFlag(arg):
			r.flags(s, args[i:i+1])
		default:
			r.run(s, executed, r.withExtension(s, arg), args[i+1:])
			for _, word := range operands(args[i+1:]) {
				r.data(s, word)
			}
			return
		}
	}
}

// module follows python -m.
func (r *reach) module(s *scope, module string, args []string) {
	file := strings.ReplaceAll(module, ".", "/")
	for _, word := range []string{file + ".py", file + "/__main__.py"} {
		if name, ok := r.locate(s, word); ok && r.tree.has(name) {
			r.runFile(s, executed, name, args)
			return
		}
	}
	r.command(s, append([]string{module}, args...))
}

// goRun follows a program in Go only if it is named as a check, or nothing else gives a verdict: as a rule, it is the product.
func (r *reach) goRun(s *scope, words []string) {
	if len(words) == 0 {
		return
	}
	name, ok := r.locate(s, words[0])
	forExitCode := !s.captured && !s.asserts
	switch {
	case !ok:
	case hasWord(name, checkWords) && (toolFolders.match(name) || forExitCode):
		r.addGoProgram(name)
		r.judged = true
	case forExitCode && name != ".":
		r.goPrograms = append(r.goPrograms, name)
	}
}

func (r *reach) addGoProgram(name string) {
	r.add(name)
	r.add(name + "/*.go")
}

func (r *reach) taskRunner(s *scope, name string, args []string) {
	r.flags(s, args)
	for _, file := range r.tree.list(s.dir) {
		if taskFiles[name].match(file) && r.first("tasks", file) {
			r.mentions(s.subshell(), r.tree.text(file))
		}
	}
}

func (r *reach) packageManager(s *scope, args []string) {
	dir, args := option(args, "--prefix", "--cwd", "--dir", "-C")
	r.enter(s, dir)
	workspace, args := option(args, "-w", "--workspace", "--filter")
	everywhere := workspace != "" || slices.ContainsFunc(args, func(arg string) bool {
		return arg == "--workspaces" || arg == "-ws" || arg == "-r" || arg == "--recursive"
	})
	words := operands(args)
	if len(words) > 1 && (words[0] == "run" || words[0] == "run-script") {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	scripts := words[:1]
	switch words[0] {
	case "t", "test":
		scripts = []string{"test"}
		r.flags(s, args)
	case "ci", "i", "install":
		scripts = []string{"install", "prepare"}
	case "exec", "dlx", "x":
		r.wrapped(s, args[slices.Index(args, words[0])+1:])
	default:
		if isTool(words[0]) || linters[words[0]] {
			r.command(s, args[slices.Index(args, words[0]):])
		}
	}
	for _, script := range scripts {
		r.packageScript(s, script)
		// Of a workspace's packages, only those that hold a change can matter.
		for _, dir := range r.touched {
			if everywhere && r.tree.has(path.Join(dir, "package.json")) {
				inner := s.subshell()
				inner.dir = dir
				r.packageScript(inner, script)
			}
		}
	}
}

// packageScript follows a script of the nearest package.json, with those that run before and after it.
func (r *reach) packageScript(s *scope, script string) {
	for dir := range parents(s.dir + "/package.json") {
		manifest, _ := r.tree.resolve(path.Join(dir, "package.json"))
		if manifest == "" || !r.tree.isFile(manifest) {
			continue
		}
		var parsed struct{ Scripts map[string]string }
		_ = json.Unmarshal([]byte(r.tree.text(manifest)), &parsed) // npm would run none either
		r.programFolders[path.Join(dir, "node_modules/.bin")] = true
		for _, name := range slices.Sorted(maps.Keys(parsed.Scripts)) {
			wanted := matches(script, name) || name == "pre"+script || name == "post"+script
			if wanted && r.first("package", manifest, name) {
				r.inline(&scope{dir: dir, vars: s.vars, depth: s.depth}, parsed.Scripts[name])
			}
		}
		return
	}
}
