package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/patch"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// gitCommands is the table of git's subcommands. Those that move the whole work
// tree to a commit (switch, merge, pull, rebase, reset, stash) aren't in it:
// that is how policy in a repository is meant to change.
func gitCommands(name string) command {
	switch name {
	case "rm":
		return command{op: Remove, unless: "--cached -n --dry-run", does: gitPaths}
	case "mv":
		return command{op: Remove, recurse: always, unless: "-n --dry-run", does: copyFiles}
	case "checkout":
		return command{op: Replace, values: "-b -B --orphan", unless: "-b -B --orphan --detach", does: gitPaths}
	case "restore":
		return command{op: Replace, values: "-s --source", does: gitPaths}
	case "checkout-index":
		return command{op: Replace, unless: "--prefix", does: gitPaths}
	case "clean":
		return command{op: Remove, values: "-e --exclude", unless: "-n --dry-run", does: gitPaths}
	case "apply", "am":
		return command{values: "-p --directory --exclude --include", unless: "--check --stat --numstat --summary --cached", does: gitApply}
	case "diff", "log", "show":
		return command{values: "-S -G --grep", writes: "--output"}
	case "archive":
		return command{inert: true, writes: "-o --output"}
	case "format-patch":
		return command{inert: true, fills: "-o --output-directory"}
	case "config":
		return command{values: "-f --file", does: func(c *call) {
			if len(c.operands) > 1 && !c.has("--get") && c.operands[0] != "get" {
				c.affect(Write, c.all("-f --file")...)
			}
		}}
	case "clone":
		return command{values: "-b -o -c --branch --depth --origin --filter", does: func(c *call) {
			if len(c.operands) > 1 {
				c.fill(c.operands[1])
			}
		}}
	case "add", "hash-object":
		return command{values: "-t"}
	case "commit", "tag":
		return command{inert: true, values: "-m --message", reads: "-F --file"}
	case "rev-parse", "ls-files":
		return command{does: gitPrint}
	}
	return command{inert: true}
}

func git(c *call) {
	if len(c.operands) == 0 {
		return
	}
	if len(c.options) > 0 { // so that "git push*" matches `git -C dir push`
		c.report(Effect{Op: Run, Args: append([]string{"git"}, c.operands...)})
	}
	name := c.operands[0]
	c.opaque = c.opaque || !wordlist.Has("status diff log show add commit", name)
	c.newCall(gitCommands(name), name, c.operands[1:]).apply()
}

// top returns the top of the work tree, or else the current folder.
func (c *call) top() string {
	if !filepath.IsAbs(c.dir) {
		return c.dir
	}
	return cmp.Or(c.Files.Repository(c.Files.Resolve(c.dir, true).Real), c.dir)
}

// gitPaths follows the subcommands that act on pathspecs.
func gitPaths(c *call) {
	specs, fromCommit := c.operands, c.has("-s --source")
	switch {
	case c.has(c.unless), c.name == "restore" && c.has("-S --staged") && !c.has("-W --worktree"):
		return
	case c.name == "checkout" && c.dashes >= 0:
		specs, fromCommit = specs[c.dashes:], c.dashes > 0 && specs[0] != "HEAD"
	case c.name == "checkout" && len(specs) > 0 && !strings.ContainsAny(specs[0], "*:") && c.kind(specs[0]) == fileview.Missing:
		specs, fromCommit = specs[1:], specs[0] != "HEAD"
	case len(specs) == 0 && (c.name == "clean" || c.has("-a --all")):
		specs = []string{"."}
	}
	if c.name == "checkout" && c.dashes < 0 && len(c.operands) == 1 && c.isBranch(c.operands[0]) {
		return
	}
	index := c.readIndex()
	c.pathspecs(specs, func(dir string, picks func(rel string) bool) {
		if c.kind(dir) != fileview.Folder {
			if c.name != "clean" || c.touches(index, c.abs(dir), fromCommit) {
				c.affect(c.op, dir)
			}
			return
		}
		c.report(Effect{Op: c.op, Path: dir, Tree: true, Only: func(rel string) bool {
			return picks(rel) && c.touches(index, c.abs(under(dir, rel)), fromCommit)
		}})
	})
}

// pathspecs gives each pathspec as a file or folder, and a test for what is below it.
func (c *call) pathspecs(specs []string, visit func(path string, picks func(rel string) bool)) {
	excluded := c.all("-e --exclude")
	specs = slices.DeleteFunc(slices.Clone(specs), func(spec string) bool {
		for _, magic := range []string{":!", ":^", ":(exclude)"} {
			if rule, ok := strings.CutPrefix(spec, magic); ok {
				excluded = append(excluded, rule)
				return true
			}
		}
		return false
	})
	for _, spec := range specs {
		if rest, ok := strings.CutPrefix(spec, ":/"); ok {
			spec = under(c.top(), rest)
		}
		match := func(string) bool { return true }
		if i := strings.IndexAny(spec, "*?["); i >= 0 {
			i = strings.LastIndexByte(spec[:i], '/') + 1
			spec, match = cmp.Or(spec[:i], "."), c.glob(spec[i:], 0)
		}
		visit(spec, func(rel string) bool { return match(rel) && !ignored(excluded, under(spec, rel)) })
	}
}

// touches reports whether the subcommand would change a file. Without an index, it is taken to.
func (c *call) touches(index *gitIndex, path string, fromCommit bool) bool {
	if index == nil || !filepath.IsAbs(path) {
		return c.name != "clean" || !c.has("-X")
	}
	path = c.Files.Resolve(path, false).Real
	rel := strings.TrimPrefix(path, index.top+"/")
	entry, tracked := index.files[rel]
	switch {
	case c.name == "clean":
		return !tracked && (c.has("-x") || c.gitIgnores(index.top, rel) == c.has("-X"))
	case c.name == "rm" || fromCommit:
		return tracked
	}
	return tracked && entry.differs(path)
}

func (c *call) gitIgnores(top, rel string) bool {
	rules := c.Files.Content(top+"/.git/info/exclude")() + "\n" + c.Files.Content(top+"/.gitignore")()
	return ignored(lines(rules), rel)
}

func gitApply(c *call) {
	if c.has(c.unless) && !c.has("--apply") {
		return
	}
	strip, err := strconv.Atoi(c.value("-p"))
	if err != nil {
		strip = -1
	}
	text := c.input(c.operands)()
	files := slices.DeleteFunc(complete(patch.Diff(text, strip)), func(f patch.File) bool {
		return ignored(c.all("--exclude"), f.Path) || c.has("--include") && !ignored(c.all("--include"), f.Path)
	})
	dir := c.value("--directory")
	if strings.Contains(text, "diff --git ") { // whose names start at the top
		dir = under(c.top(), dir)
	}
	c.patched(dir, files)
}

func gitPrint(c *call) {
	switch {
	case c.name == "rev-parse" && c.has("--show-toplevel"):
		c.println(c.top())
	case c.name == "rev-parse" || c.has("-o -m -d -s --others --modified --deleted --stage"):
		c.println(unknown)
	default:
		c.printLines(func() (out []string) {
			index, specs := c.readIndex(), c.operands
			if len(specs) == 0 {
				specs = []string{"."}
			}
			c.pathspecs(specs, func(dir string, picks func(string) bool) {
				if c.kind(dir) == fileview.File {
					out = append(out, dir)
				}
				c.tree(dir, func(rel string, kind fileview.Kind) bool {
					if name := filepath.Join(dir, rel); kind != fileview.Folder && picks(rel) && index.tracks(filepath.Clean(c.abs(name))) {
						out = append(out, name)
					}
					return rel != ".git"
				})
			})
			return out
		})
	}
}
