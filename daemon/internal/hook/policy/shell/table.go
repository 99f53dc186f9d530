package shell

const (
	scriptTypes = "js jsx mjs cjs ts tsx mts cts vue"
	webTypes    = scriptTypes + " json jsonc json5 css scss less html"
	textTypes   = webTypes + " md markdown mdx yaml yml"
)

// describe is the table of programs. It is a switch so that it costs nothing at
// start-up. A program that isn't listed is taken to read its arguments.
func describe(name string) (row command, listed bool) {
	for _, part := range [...]func(string) (command, bool){builtins, fileTools, textTools, formatters, wrappers, interpreters, transfers} {
		if row, ok := part(name); ok {
			return row, true
		}
	}
	return command{writes: "--output-file --outfile --out-file"}, false
}

func builtins(name string) (row command, listed bool) {
	switch name {
	case "cd", "pushd", "popd":
		row = command{judge: changeFolder}
	case "test", "[":
		row = command{judge: compare}
	case "read", "mapfile", "readarray":
		row = command{values: "-a -d -n -N -p -u", does: readVariables}
	case "set", "shift", "unset", "shopt", "alias", "break", "continue", "return":
		row = command{ordered: true, does: changeState}
	case "eval", "trap":
		row = command{ordered: true, does: evaluate}
	case "source", ".":
		row = command{ordered: true, does: source}
	case "echo":
		row = command{whole: true, ordered: true, does: echo}
	case "printf":
		row = command{values: "-v", ordered: true, does: printf}
	case "pwd", "basename", "dirname", "realpath", "readlink", "which", "printenv":
		row = command{values: "-s", does: printPath}
	case "true", "false", ":", "exit", "sleep", "wait", "type", "stat", "du", "df", "date", "seq", "man", "kill":
		row = command{inert: true}
	default:
		return row, false
	}
	return row, true
}

func fileTools(name string) (row command, listed bool) {
	switch name {
	case "rm", "grm", "unlink", "srm":
		row = command{op: Remove, recurse: "-r -R --recursive", unless: "--help"}
	case "rmdir":
		row = command{op: Remove}
	case "trash", "trash-put", "rimraf", "del-cli":
		row = command{op: Remove, recurse: always}
	case "mkdir":
		row = command{op: MakeFolder, values: "-m --mode"}
	case "mktemp":
		row = command{values: "-p", does: makeTemporary}
	case "touch":
		row = command{op: Write, values: "-d -t -r --date --reference"}
	case "truncate", "fallocate":
		row = command{op: Write, values: "-s -r -l -o --size --reference --length --offset"}
	case "mkfifo", "mknod":
		row = command{op: Write, values: "-m --mode"}
	case "shred", "wipe":
		row = command{op: Edit, values: "-n -s --iterations --size"}
	case "chmod", "chattr":
		row = command{op: Edit, skip: 1, given: "--reference", recurse: "-R --recursive", does: changeMode}
	case "chown", "chgrp", "chflags":
		row = command{op: Edit, skip: 1, given: "--reference", recurse: "-R --recursive"}
	case "setfacl", "setfattr":
		row = command{op: Edit, values: "-m -x -M -X -n -v --set --modify", recurse: "-R --recursive"}
	case "cp", "gcp":
		row = command{values: "-t -S --target-directory --suffix", recurse: "-r -R -a --recursive --archive", does: copyFiles}
	case "mv", "gmv":
		row = command{values: "-t -S --target-directory --suffix", recurse: always, op: Remove, does: copyFiles}
	case "ln", "link":
		row = command{values: "-t -S --target-directory --suffix", does: copyFiles}
	case "install":
		row = command{values: "-t -S -m -o -g --target-directory --suffix --mode --owner --group", does: copyFiles}
	case "rename", "prename":
		row = command{unless: "-n --no-act --nono --dry-run", skip: 1, given: "-e", does: rename}
	case "dd":
		row = command{does: dd}
	case "ls":
		row = command{values: "-I -w --ignore", does: list}
	case "find", "gfind":
		row = command{does: find}
	case "fd", "fdfind":
		row = command{does: fd}
	case "git":
		row = command{ordered: true, chdir: "-C --work-tree", values: "-c --git-dir --namespace", does: git}
	case "patch":
		row = command{values: "-p -i -o -F -z -B -D -V --strip --input --output", writes: "-r --reject-file",
			chdir: "-d --directory", unless: "--dry-run --check -C", does: applyDiff}
	case "apply_patch", "applypatch", "apply-patch":
		row = command{does: applyEnvelope}
	default:
		return row, false
	}
	return row, true
}

func textTools(name string) (row command, listed bool) {
	switch name {
	case "cat", "tac":
		row = command{does: filter}
	case "head", "tail":
		row = command{values: "-n -c --lines --bytes", does: filter}
	case "sort":
		row = command{values: "-k -t -S -T --key", writes: "-o --output", does: filter}
	case "shuf", "iconv":
		row = command{values: "-n -i -f -t", writes: "-o --output"}
	case "uniq":
		row = command{values: "-f -s -w", op: Write, last: true, does: filter}
	case "xxd":
		row = command{values: "-c -g -l -s -o", op: Write, last: true}
	case "base64":
		row = command{values: "-w", writes: "-o --output", does: filter}
	case "tr":
		row = command{inert: true, does: filter}
	case "tee", "sponge":
		row = command{op: Write, does: tee}
	case "split", "csplit":
		row = command{values: "-a -b -C -l -n", op: Write, last: name == "split", when: "-a -b -C -l -n"}
	case "grep", "egrep", "fgrep", "zgrep":
		row = command{skip: 1, given: "-e -f --regexp --file", reads: "-f --file", recurse: "-r -R --recursive --dereference-recursive",
			values: "-m -A -B -C -d --include --exclude --exclude-dir --max-count", does: grep}
	case "rg", "ag", "ack":
		row = command{skip: 1, given: "-e -f --regexp --file", reads: "-f --file", recurse: always,
			values: "-m -A -B -C -g -t -T -r -j -M --glob --type --type-not --replace --max-count --max-depth", does: grep}
	case "diff":
		row = command{values: "-x -I -U -C --exclude --label", recurse: "-r --recursive"}
	case "sed", "gsed":
		row = command{skip: 1, given: "-e -f --expression --file", reads: "-f --file", values: "-l", attached: "-i -I",
			op: Edit, when: "-i -I --in-place --in --in-pl", does: sed}
	case "awk", "gawk", "mawk", "nawk":
		row = command{skip: 1, given: "-f -e --file --source", reads: "-f --file", values: "-F -v -i --include --assign", does: awk}
	case "jq":
		row = command{skip: 1, given: "-f --from-file", reads: "-f --from-file", pairs: "--arg --argjson", values: "--indent"}
	case "yq", "dasel":
		row = command{op: Edit, when: "-i --inplace --in-place", skip: 1, values: "-o -p -I"}
	case "sd":
		row = command{op: Edit, skip: 2, values: "-f -n", unless: "-p --preview"}
	case "dos2unix", "unix2dos", "mac2unix", "fromdos", "todos":
		row = command{op: Edit, unless: "-i --info -n --newfile"}
	case "recode":
		row = command{op: Edit, skip: 1}
	case "vi", "vim", "nvim", "ex", "ed", "red":
		row = command{op: Write, values: "-c --cmd -u -S -i -p", unless: "-R -M", does: editor}
	case "nano", "pico", "emacs", "micro", "hx", "joe", "mcedit", "gedit", "sudoedit":
		row = command{op: Write, values: "--eval -l -f", unless: "-v --view"}
	case "pandoc", "gcc", "g++", "cc", "c++", "clang", "clang++", "rustc", "ld", "gpg", "age", "strip":
		row = command{whole: true, writes: "-o --output"}
	case "openssl":
		row = command{whole: true, writes: "-out -keyout"}
	default:
		return row, false
	}
	return row, true
}

func formatters(name string) (row command, listed bool) {
	switch name {
	case "gofmt", "goimports", "gofumpt", "golines":
		row = command{when: "-w", whole: true, values: "-r -local", types: "go"}
	case "shfmt":
		row = command{when: "-w --write", values: "-i -ln", types: "sh bash"}
	case "prettier":
		row = command{when: "-w --write", values: "--config --parser --ignore-path --log-level --plugin --prose-wrap --print-width --tab-width", types: textTypes}
	case "eslint", "oxlint", "standard":
		row = command{when: "--fix", values: "-c -f --config --ext --format --rule --ignore-pattern", here: true, types: scriptTypes}
	case "biome":
		row = command{verbs: "format check lint", when: "--write --fix --apply", here: true, types: webTypes}
	case "dprint":
		row = command{verbs: "fmt", here: true, types: textTypes}
	case "markdownlint", "markdownlint-cli", "markdownlint-cli2":
		row = command{when: "-f --fix", values: "-c -i --config --ignore", types: "md markdown"}
	case "mdformat", "doctoc":
		row = command{unless: "--check", values: "--wrap --exclude", types: "md"}
	case "black", "isort":
		row = command{unless: "--check --check-only --diff", values: "-l -t --config --line-length --exclude --profile", types: "py pyi"}
	case "ruff":
		row = command{verbs: "format check", unless: "--check --diff", values: "--config --select --ignore --exclude", here: true, types: "py pyi", does: ruff}
	case "autopep8", "yapf", "autoflake":
		row = command{when: "-i --in-place", types: "py"}
	case "clang-format":
		row = command{when: "-i", whole: true, types: "c h cc cpp hpp"}
	case "rustfmt":
		row = command{unless: "--check", values: "--edition --config", types: "rs"}
	case "rubocop":
		row = command{when: "-a -A --autocorrect --autocorrect-all", here: true, types: "rb"}
	case "codespell", "typos":
		row = command{when: "-w --write-changes", here: true, types: textTypes + " txt go py rs toml"}
	default:
		return row, false
	}
	row.op = Edit
	return row, true
}

func wrappers(name string) (row command, listed bool) {
	switch name {
	case "nohup", "setsid", "busybox", "toybox", "builtin", "unbuffer", "chronic", "caffeinate", "fakeroot", "noglob", "shx":
	case "sudo", "doas":
		row = command{values: "-u -g -h -p -C -r -t -T -U --user --group --prompt", chdir: "-D --chdir", does: withVariables}
	case "env", "cross-env":
		row = command{values: "-u -S --unset --split-string", chdir: "-C --chdir", does: withVariables}
	case "command":
		row = command{judge: func(c *call) status {
			if c.has("-v -V") {
				printPath(c)
				return maybe
			}
			return c.run(c.operands)
		}}
	case "exec":
		row = command{values: "-a"}
	case "timeout", "gtimeout":
		row = command{values: "-k -s --kill-after --signal", skip: 1}
	case "nice", "ionice", "stdbuf":
		row = command{values: "-n -c -i -o -e --adjustment --class"}
	case "taskset", "chrt":
		row = command{skip: 1}
	case "time", "strace", "ltrace":
		row = command{values: "-e -p -s --format", writes: "-o --output"}
		if name == "time" {
			row.values = "-f --format"
		}
	case "flock":
		row = command{values: "-w -E --timeout", skip: 1, does: flock}
	case "watch":
		row = command{values: "-n --interval", does: func(c *call) { c.frame = c.subshell(); evaluate(c) }}
	case "npx", "bunx", "pnpx", "uvx":
		row = command{values: "-p --package --from --with", scripts: "-c --call"}
	case "uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "bundle", "npm", "pnpm", "yarn":
		row = command{values: "--with --python --package", chdir: "-C --directory --prefix --cwd", does: packageRunner}
	case "go":
		return command{whole: true, values: "-tags -ldflags -run -C", writes: "-o -coverprofile", does: goTool}, true
	case "su", "runuser":
		return command{values: "-u -s -g", scripts: "-c --command", wraps: true}, true
	case "script":
		return command{scripts: "-c --command", op: Write}, true
	case "xargs":
		row = command{values: "-I -J -n -P -L -d -s -E -a --max-args --max-procs --delimiter --arg-file", attached: "-i", does: xargs}
	case "parallel":
		row = command{values: "-j -n -I --jobs", does: parallel}
	default:
		return row, false
	}
	row.wraps, row.ordered = true, true
	return row, true
}

func interpreters(name string) (row command, listed bool) {
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish":
		row = command{values: "-o -O --rcfile --init-file", ordered: true, does: nestedShell}
	case "python", "pypy":
		row = command{values: "-W -X", given: "-c -m", ordered: true, does: interpret}
	case "node", "nodejs", "bun", "deno", "tsx", "ts-node":
		row = command{values: "-r --require --import --input-type", given: "-e -p -pe --eval --print", ordered: true, does: interpret}
	case "perl":
		row = command{given: "-e -E", attached: "-i -M -m -I -F -x -C", op: Edit, when: "-i", ordered: true, does: interpret}
	case "ruby":
		row = command{given: "-e", values: "-r -I", chdir: "-C", attached: "-i -F", op: Edit, when: "-i", ordered: true, does: interpret}
	case "php":
		row = command{given: "-r", values: "-d", ordered: true, does: interpret}
	default:
		return row, false
	}
	return row, true
}

func transfers(name string) (row command, listed bool) {
	switch name {
	case "rsync":
		row = command{values: "-e -f --rsh --exclude --include --filter --exclude-from --files-from --chmod", writes: "--log-file",
			recurse: "-r -a --recursive --archive", unless: "-n --dry-run --list-only", does: copyFiles}
	case "scp":
		row = command{values: "-P -o -F -J -l -c", reads: "-i", recurse: "-r", does: copyFiles}
	case "curl":
		row = command{values: "-o --output --output-dir -X -H -d -F -u -A -e -m -w -x -b --header --data --data-binary --form --request --url",
			reads: "-T -K --upload-file --config --key", writes: "-D -c --dump-header --cookie-jar --trace --stderr", does: download}
	case "wget":
		row = command{values: "-O -P -t -T -U --output-document --directory-prefix --header",
			reads: "-i --post-file --body-file", writes: "-o -a --output-file --append-output", does: download}
	case "tar", "gtar", "bsdtar":
		row = command{values: "-f -C -T -X --file --directory --exclude --strip-components --transform", does: tarball}
	case "unzip":
		row = command{values: "-d -P -x", unless: "-l -t -v -p -c -Z -z", does: unzip}
	case "zip":
		row = command{values: "-x -i -P", recurse: "-r", does: zipUp}
	case "gzip", "bzip2", "xz", "lzma", "compress", "zstd", "gunzip", "bunzip2", "unxz", "unzstd":
		row = command{values: "-S -T", writes: "-o", recurse: "-r --recursive", unless: "-c -l -t -o --stdout --list --test", does: compress}
	default:
		return row, false
	}
	return row, true
}
