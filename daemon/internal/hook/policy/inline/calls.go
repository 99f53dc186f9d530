package inline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// An action is what a library function does with its arguments.
type action uint8

const (
	nothing action = iota
	reads
	writes
	changes     // the first argument's mode or times
	changesLast // the same, with the mode first
	removes
	removesTree
	moves
	copies
	links
	opens // reads or writes, by a mode
	shell // runs a command line, or a list of arguments
	joins // returns its arguments as one path
	makesPath
	parent
	globs
	lists
	getenv
	imports
	cwd
	userHome
	changesFolder
)

// functions is the table of library functions, by their last name. Many of
// these names are also methods of strings and lists, so see function.
func functions(name string) action {
	switch strings.TrimSuffix(name, "Sync") {
	case "read", "readFile", "readTextFile", "readlines", "binread", "createReadStream", "file_get_contents", "readfile",
		"read_text", "read_bytes", "slurp":
		return reads
	case "write", "binwrite", "writeFile", "writeTextFile", "appendFile", "outputFile", "writeJson", "createWriteStream",
		"file_put_contents", "write_text", "write_bytes", "write_file", "spew", "touch", "truncate", "symlink_to", "hardlink_to":
		return writes
	case "chmod", "chown", "utime", "utimes":
		return changes
	case "remove", "unlink", "delete", "rm_f", "rmdir":
		return removes
	case "rm", "rmtree", "rm_r", "rm_rf", "remove_tree", "remove_entry", "emptyDir":
		return removesTree
	case "rename", "renames", "replace", "move", "mv":
		return moves
	case "copy", "copy2", "copyfile", "copyFile", "copy_file", "copytree", "cp", "cp_r":
		return copies
	case "symlink", "link", "ln_s", "ln_sf":
		return links
	case "open", "fopen", "sysopen", "new", "FileIO":
		return opens
	case "system", "popen", "Popen", "run", "call", "check_call", "check_output", "getoutput", "exec", "execFile", "spawn",
		"shell_exec", "passthru":
		return shell
	case "join", "resolve", "str", "String", "abspath", "realpath", "normpath", "expanduser", "expand_path":
		return joins
	case "Path", "PosixPath", "Pathname":
		return makesPath
	case "dirname":
		return parent
	case "glob", "iglob":
		return globs
	case "sorted", "list":
		return lists
	case "getenv", "get", "fetch":
		return getenv
	case "require", "__import__", "import":
		return imports
	case "getcwd", "cwd", "pwd":
		return cwd
	case "home", "homedir":
		return userHome
	case "chdir":
		return changesFolder
	}
	return nothing
}

const modules = "os os.path os.environ path pathlib Path shutil io codecs subprocess glob fs fs.promises fs/promises fsp fs-extra " +
	"child_process cp process Deno Bun File FileUtils IO Dir Kernel ENV File.Copy File.Path"

// function looks up a dotted name, if it is bare or belongs to a module that deals in files.
func (s *scanner) function(name string) action {
	module := ""
	if i := strings.LastIndexByte(name, '.'); i >= 0 {
		module, name = name[:i], name[i+1:]
	}
	switch a := functions(name); {
	case strings.HasSuffix(name, "Sync"): // only Node's own modules have these, whatever they are called here
		return a
	case module == "" && wordlist.Has("write read get fetch new delete call", name), module != "" && !wordlist.Has(modules, module),
		s.language == Python && name == "exec":
		return nothing
	case a == changes && (s.language == Perl || s.language == Ruby):
		return changesLast
	default:
		return a
	}
}

func (s *scanner) call(name string, args []value) value {
	if wordlist.Has("fileinput.input fileinput.FileInput", name) && slices.ContainsFunc(args, func(v value) bool { return v.key == "inplace" }) {
		return s.perform(changes, args)
	}
	return s.perform(s.function(name), args)
}

// member reads .name after v.
func (s *scanner) member(v value, name string) value {
	switch {
	case name == "argv":
		return s.vars[name]
	case v.name == "process.env":
		return text(s.Getenv(name))
	case v.name != "" && len(v.name) < 64:
		return value{name: v.name + "." + name}
	case v.isPath && name == "parent":
		return s.perform(parent, []value{v})
	case v.isList && wordlist.Has("forEach map each", name):
		for i := range 4 { // (f => …), (function (f) …) or { |f| … }
			if t := s.peek(i); t.kind == word && !wordlist.Has("function async do", t.text) {
				s.vars[t.text] = value{texts: v.texts}
				break
			}
		}
	}
	var args []value
	if s.take("(") {
		args = s.items()
	}
	switch a := functions(name); {
	case name == "format" && v.texts != nil:
		return s.format(v, "{}", s.flatten(args).texts)
	case name == "split" && len(args) == 0 && len(v.texts) == 1:
		return value{texts: strings.Fields(v.texts[0]), isList: true}
	case !v.isPath:
	case wordlist.Has("glob rglob iterdir", name):
		glob := append(s.flatten(args).texts, "*")[0]
		if name == "rglob" {
			glob = "**/" + glob
		}
		found := s.perform(globs, []value{s.join(v, "/", text(glob))})
		found.isPath = true
		return found
	case a == joins || wordlist.Has("joinpath absolute", name):
		return s.perform(makesPath, append([]value{v}, args...))
	case a >= reads && a <= opens:
		s.perform(a, append([]value{v}, args...))
	}
	return value{}
}

// perform tells the host what a call does, and returns its result if that is known.
func (s *scanner) perform(a action, args []value) value {
	first := value{}
	if len(args) > 0 {
		first = args[0]
	}
	switch a {
	case nothing:
	case joins, makesPath:
		if len(args) == 0 {
			first = text(".")
		}
		for _, arg := range args[min(1, len(args)):] {
			first = s.join(first, "/", arg)
		}
		return s.each(first, a == makesPath, func(path string) []string {
			if rest, ok := strings.CutPrefix(path, "~/"); ok {
				path = s.Getenv("HOME") + "/" + rest
			}
			return []string{path}
		})
	case parent:
		return s.each(first, first.isPath, func(path string) []string {
			if strings.Contains(path, unknown) {
				return []string{unknown}
			}
			return []string{filepath.Dir(path)}
		})
	case globs:
		found := s.each(first, false, s.Glob)
		found.isList = true
		return found
	case lists:
		return first
	case getenv:
		return text(s.Getenv(first.all()[0]))
	case imports:
		return value{name: strings.TrimPrefix(first.all()[0], "node:")}
	case cwd:
		return value{texts: []string{s.Getenv("PWD")}, isPath: true}
	case userHome:
		return value{texts: []string{s.Getenv("HOME")}, isPath: true}
	default:
		if s.live && len(args) > 0 {
			s.affect(a, args)
		}
	}
	return value{}
}

func (s *scanner) each(v value, isPath bool, convert func(string) []string) value {
	out := value{isPath: isPath}
	for _, t := range v.all() {
		s.Spend(16 + len(t))
		out.texts = append(out.texts, convert(t)...)
	}
	return out
}

func (s *scanner) affect(a action, args []value) {
	do := func(v value, command ...string) { s.Do(slices.Concat(command, []string{"--"}, v.all())...) }
	switch a {
	case reads:
		do(args[0], "cat")
	case writes, changes:
		do(args[0], "touch")
	case changesLast:
		do(s.flatten(args[1:]), "touch")
	case removes, removesTree:
		if s.language != Perl && s.language != Ruby {
			args = args[:1]
		}
		if a == removesTree || s.language == JavaScript && len(args) > 0 && s.peek(-2).is("}") { // {recursive: true}
			do(s.flatten(args), "rm", "-r")
		} else {
			do(s.flatten(args), "rm")
		}
	case moves, copies, links:
		if len(args) < 2 {
			return
		}
		command := map[action][]string{moves: {"mv"}, copies: {"cp", "-r"}, links: {"ln", "-s"}}[a]
		for i, to := range args[1].all() {
			from := args[0]
			if len(args[1].texts) > 1 {
				from = text(from.all()[i%len(from.all())])
			}
			do(s.flatten([]value{from, text(to)}), command...)
		}
	case changesFolder:
		do(args[0], "cd")
	case opens:
		s.open(args)
	case shell:
		if args[0].isList || len(args) > 1 && (args[1].isList || args[1].texts != nil && (s.language == Perl || s.language == Ruby)) {
			s.Run(s.flatten(slices.DeleteFunc(args, func(v value) bool { return v.key != "" && v.key != "args" || v.texts == nil })).texts)
			return
		}
		for _, script := range args[0].all() {
			s.Script(script)
		}
	}
}

func (s *scanner) open(args []value) {
	path, mode := args[0], ""
	for i, arg := range args {
		switch {
		case arg.key == "file":
			path = arg
		case arg.key == "mode" || i == 1 && arg.key == "":
			mode = arg.all()[0] + arg.name
		}
	}
	if s.language == Perl && len(args) > 1 { // open(F, ">file") or open(F, ">", "file")
		name := strings.TrimLeft(mode, "+<> ")
		if mode, path = mode[:len(mode)-len(name)], text(name); len(args) > 2 {
			path = args[2]
		}
	}
	letters, _, _ := strings.Cut(mode, ":")
	if len(letters) < 4 && strings.ContainsAny(letters, "wax+>") || slices.ContainsFunc([]string{"WRONLY", "RDWR", "TRUNC", "CREAT"},
		func(flag string) bool { return strings.Contains(mode, flag) }) {
		s.affect(writes, []value{path})
	} else {
		s.affect(reads, []value{path})
	}
}
