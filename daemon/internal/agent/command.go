package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A command is a program and its arguments, and where the program is looked for.
type command struct {
	argv            []string
	dir, searchPath string
	// untrusted, if set, is a folder whose links and manifests a job could have written, and which aren't read.
	untrusted string
}

// A launcher is a program that runs another. After a flag that it doesn't list, nothing is sure.
type launcher struct {
	// name is its program and any subcommand. The flags take no value, and the options one. Spaces separate the words of each.
	name, flags, options string
	// operands come between those and the other program.
	operands int
}

var (
	// wrappers run a program that is installed.
	wrappers = []launcher{
		{name: "env", flags: "- -i --ignore-environment", options: "-u --unset"},
		{name: "timeout", flags: "--foreground --preserve-status -v --verbose", options: "-k --kill-after -s --signal", operands: 1},
		{name: "nice", options: "-n --adjustment"},
		{name: "nohup"},
		{name: "exec"},
	}
	// fetchers run a package, which they may have to download.
	fetchers = []launcher{
		{name: "npx", flags: "-y --yes --no --no-install -q --quiet --offline --prefer-offline"},
		{name: "npm exec", flags: "-y --yes --no -q --quiet --offline --prefer-offline"},
		{name: "pnpm dlx", flags: "-s --silent"},
		{name: "yarn dlx", flags: "-q --quiet"},
		{name: "bunx", flags: "--bun"},
		{name: "uvx", flags: "-q --quiet", options: "-p --python --from --with"},
		{name: "pipx run", options: "--python --spec"},
	}
)

// rest returns the arguments from the other program on, or none unless argv is surely this launcher's.
func (l launcher) rest(argv []string) []string {
	words := strings.Fields(l.name)
	if len(argv) < len(words) || filepath.Base(argv[0]) != words[0] || !slices.Equal(argv[1:len(words)], words[1:]) {
		return nil
	}
	args := argv[len(words):]
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag, _, joined := strings.Cut(args[0], "=")
		takesValue := slices.Contains(strings.Fields(l.options), flag)
		switch {
		case flag == "--", takesValue && joined, slices.Contains(strings.Fields(l.flags), flag):
			args = args[1:]
		case takesValue && len(args) > 1:
			args = args[2:]
		default:
			return nil
		}
	}
	return args[min(l.operands, len(args)):]
}

// unwrap takes one wrapper off the command, and reports whether it had one.
func (c *command) unwrap() bool {
	for _, l := range wrappers {
		rest := l.rest(c.argv)
		for l.name == "env" && len(rest) > 0 && strings.Contains(rest[0], "=") {
			rest = rest[1:]
		}
		if len(rest) == 0 {
			continue
		}
		if slices.ContainsFunc(c.argv[:len(c.argv)-len(rest)], changesPath) {
			c.searchPath = ""
		}
		c.argv = rest
		return true
	}
	return false
}

// changesPath reports whether an argument of env makes it look for the program elsewhere.
func changesPath(arg string) bool {
	return strings.HasPrefix(arg, "PATH=") || slices.Contains([]string{"-", "-i", "--ignore-environment", "PATH", "--unset=PATH"}, arg)
}

// fetchedPackage returns the package that the command has a fetcher run, less any version, or "".
func (c *command) fetchedPackage() string {
	for _, l := range fetchers {
		rest := l.rest(c.argv)
		if len(rest) == 0 || rest[0] == "" || strings.Contains(rest[0], ":") { // an address or an alias may be any package
			continue
		}
		pkg := rest[0]
		if end := strings.IndexAny(pkg[1:], "@=<>~"); end >= 0 { // a scope's @ comes first
			pkg = pkg[:end+1]
		}
		if pkg[0] == '@' || !strings.Contains(pkg, "/") {
			return pkg
		}
	}
	return ""
}

// shellCommand returns the plain words that `sh -c` starts with, if its script is one simple command.
func (c *command) shellCommand() (argv []string) {
	if len(c.argv) < 3 || c.argv[1] != "-c" || !slices.Contains([]string{"sh", "bash", "dash"}, filepath.Base(c.argv[0])) {
		return nil
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(c.argv[2]), "")
	if err != nil || len(script.Stmts) != 1 {
		return nil
	}
	call, ok := script.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || slices.ContainsFunc(call.Assigns, func(a *syntax.Assign) bool { return a.Name != nil && a.Name.Value == "PATH" }) {
		return nil
	}
	for _, word := range call.Args {
		if word.Lit() == "" {
			break
		}
		argv = append(argv, word.Lit())
	}
	return argv
}
