package shell

const (
	scriptTypes = "js jsx mjs cjs ts tsx mts cts vue"
	textTypes   = scriptTypes + " json jsonc json5 css scss less html md markdown mdx yaml yml"
	javaScript  = "node nodejs bun tsx ts-node"
	copyValues  = "-t -S --target-directory --suffix"
	grepValues  = "-m -A -B -C --include --exclude --exclude-dir"
)

// The tables of programs and of git's subcommands. One that isn't listed is taken to read its arguments.
// They are filled by init, since their functions look programs up in turn.
var programs, gitCommands []program

func init() {
	programs = []program{
		// The shell's own.
		{names: "cd pushd popd", inert: true, does: changeFolder},
		{names: "test [ continue break", inert: true, does: decide},
		{names: "set shift read unset", ordered: true, inert: true, does: setVariables},
		{names: "eval trap watch", values: "-n", ordered: true, inert: true, does: evaluate},
		{names: "echo printf", ordered: true, whole: true, inert: true, does: echo},
		{names: "pwd basename dirname realpath readlink which printenv", inert: true, does: printPath},
		{names: "true false : exit sleep type stat du df date tr", inert: true},

		// Files.
		{names: "rm unlink rmdir", op: Remove, recurse: "-r -R --recursive"},
		{names: "trash trash-put rimraf", op: Remove, recurse: always},
		{names: "rename", op: Remove, skip: 1, unless: "-n --no-act"},
		{names: "mkdir", op: MakeFolder, values: "-m --mode"},
		{names: "touch truncate fallocate", op: Write, values: "-d -t -r -s -l --date --reference --size"},
		{names: "shred", op: Edit, values: "-n -s"},
		{names: "chmod chown chgrp chattr", op: Edit, values: "--reference", recurse: "-R --recursive"},
		{names: "cp", op: Write, values: copyValues, recurse: "-r -R -a --recursive --archive", inert: true, does: copyFiles},
		{names: "mv", op: Replace, values: copyValues, recurse: always, inert: true, does: copyFiles},
		{names: "ln install", op: Replace, values: copyValues + " -m -o -g", unless: "-d", inert: true, does: copyFiles},
		{names: "rsync scp", op: Replace, values: "-e --exclude --include", recurse: "-r -a --recursive --archive",
			unless: "-n --dry-run", inert: true, does: copyFiles},
		{names: "dd", does: dd},
		{names: "tar", op: Write, values: "-f -C --file --directory --exclude", recurse: always, inert: true, does: tar},
		{names: "unzip", values: "-d -x", unless: "-l -t -p", does: unzip},
		{names: "zip", recurse: "-r"},
		{names: "gzip gunzip bzip2 bunzip2 xz unxz", op: Remove, unless: "-c -k -l -t --stdout --keep"},
		{names: "curl", writes: "-o --output", values: "-X -H -d -F -T -u", does: download},
		{names: "wget", writes: "-O --output-document", chdir: "-P --directory-prefix", does: download},
		{names: "patch", op: Write, values: "-p -i --input", writes: "-o --output", chdir: "-d --directory",
			unless: "--dry-run", inert: true, does: applyPatch},
		{names: "apply_patch applypatch", op: Write, inert: true, does: applyPatch},
		{names: "git", ordered: true, chdir: "-C --work-tree", values: "-c --git-dir", inert: true, does: git},

		// Searches and filters.
		{names: "ls", inert: true, does: list},
		{names: "find", whole: true, inert: true, does: find},
		{names: "grep egrep fgrep", skip: 1, given: "-e -f --regexp", values: grepValues, recurse: "-r -R --recursive",
			inert: true, does: grep},
		{names: "rg ag", skip: 1, given: "-e -f --regexp", values: grepValues + " -g -t --glob --type", recurse: always,
			inert: true, does: grep},
		{names: "diff", recurse: "-r --recursive"},
		{names: "cat tac", does: concatenate},
		{names: "head tail", values: "-n -c --lines --bytes", does: someLines},
		{names: "sort", values: "-k -t", writes: "-o --output", does: concatenate},
		{names: "uniq split", values: "-f -s -w -a -b -l -n", skip: 1, op: Write},
		{names: "iconv shuf pandoc gcc cc clang", whole: true, writes: "-o --output"},

		// Editors and formatters.
		{names: "tee sponge", op: Write},
		{names: "sed gsed", op: Edit, when: "-i --in-place", attached: "-i", skip: 1, given: "-e -f --expression --file", does: sed},
		{names: "yq", op: Edit, when: "-i --inplace", skip: 1},
		{names: "sd", op: Edit, skip: 2, unless: "-p --preview"},
		{names: "dos2unix unix2dos", op: Edit, unless: "-i -n"},
		{names: "vi vim nvim ex ed nano emacs", op: Write, values: "-c --cmd -u -S", unless: "-R", does: editor, inert: true},
		{names: "gofmt goimports gofumpt", op: Edit, when: "-w", whole: true, recurse: always, types: "go"},
		{names: "prettier", op: Edit, when: "-w --write", values: "--config --ignore-path", recurse: always, types: textTypes},
		{names: "eslint", op: Edit, when: "--fix", values: "-c --config", recurse: always, types: scriptTypes},
		{names: "biome", verbs: "format check lint", op: Edit, when: "--write --fix", recurse: always, types: scriptTypes + " json jsonc css"},
		{names: "codespell typos", op: Edit, when: "-w --write-changes", recurse: always, types: textTypes + " txt toml"},
		{names: "markdownlint markdownlint-cli markdownlint-cli2", op: Edit, when: "-f --fix", values: "-c -i --config --ignore",
			recurse: always, types: "md markdown"},
		{names: "mdformat", op: Edit, unless: "--check", recurse: always, types: "md"},
		{names: "black isort", op: Edit, unless: "--check --diff", values: "--config", recurse: always, types: "py pyi"},
		{names: "ruff", verbs: "format", op: Edit, unless: "--check --diff", values: "--config", recurse: always, types: "py pyi"},

		// Wrappers.
		{names: "nohup setsid busybox toybox builtin exec unbuffer chronic caffeinate fakeroot noglob shx", wraps: true},
		{names: "command", wraps: true, unless: "-v -V"},
		{names: "sudo doas", wraps: true, values: "-u -g -h -p --user --group", chdir: "-D --chdir"},
		{names: "su runuser", wraps: true, given: "-c --command", skip: 1},
		{names: "env cross-env", wraps: true, values: "-u --unset", given: "-S", chdir: "-C --chdir"},
		{names: "timeout gtimeout flock taskset chrt", wraps: true, values: "-k -s -w --kill-after --signal", skip: 1},
		{names: "nice ionice stdbuf time strace ltrace", wraps: true, values: "-n -c -i -o -e -f"},
		{names: "npx bunx pnpx uvx", wraps: true, values: "-p --package --from --with", given: "-c"},
		{names: "uv poetry pipenv pipx pdm hatch bundle npm pnpm yarn", wraps: true, verbs: "run exec dlx", values: "--with --python"},
		{names: "go", wraps: true, verbs: "run", whole: true},
		{names: "xargs", ordered: true, values: "-I -n -P -L -d -s", inert: true, does: xargs},

		// Interpreters.
		{names: "sh bash dash zsh ksh mksh ash fish source .", ordered: true, values: "-o -O", inert: true, does: nestedShell},
		{names: "python", ordered: true, values: "-W -X", given: "-c -m", does: interpret},
		{names: javaScript, ordered: true, values: "-r --require --input-type", given: "-e -p --eval --print", does: interpret},
		{names: "perl ruby", ordered: true, given: "-e -E", attached: "-i -M -I -F -r", skip: 1, op: Edit, when: "-i", does: interpret},
		{names: "php", ordered: true, given: "-r", does: interpret},
		{names: "awk gawk mawk", skip: 1, given: "-f", values: "-F -v -i", op: Edit, when: "-i", does: awk},
	}

	// Those that move the whole work tree to a commit (switch, merge, pull, rebase, reset, stash)
	// aren't here: that is how policy in a repository is meant to change.
	gitCommands = []program{
		{names: "rm", op: Remove, unless: "--cached -n --dry-run", inert: true, does: gitPaths},
		{names: "clean", op: Remove, values: "-e --exclude", unless: "-n --dry-run", inert: true, does: gitPaths},
		{names: "checkout", op: Replace, unless: "-b -B --orphan --detach", inert: true, does: gitPaths},
		{names: "restore", op: Replace, values: "-s --source", inert: true, does: gitPaths},
		{names: "mv", op: Replace, recurse: always, unless: "-n --dry-run", inert: true, does: copyFiles},
		{names: "apply am", op: Write, values: "-p", unless: "--check --stat --numstat --cached", inert: true, does: applyPatch},
		{names: "diff log show", writes: "--output"},
		{names: "rev-parse ls-files", inert: true, does: gitPrint},
	}
}
