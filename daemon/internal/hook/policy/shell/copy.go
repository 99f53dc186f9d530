package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// copyFiles follows cp, mv, ln, install, rsync and scp.
func copyFiles(c *call) {
	if c.name == "install" && c.has("-d --directory") {
		c.op = MakeFolder
		c.plain()
		return
	}
	links, remote := wordlist.Has("ln link", c.name), wordlist.Has("rsync scp", c.name)
	sources, dest, into := c.operands, "", true
	if !remote {
		dest = c.value("-t --target-directory")
	}
	switch {
	case c.has(c.unless):
		return
	case dest != "":
	case len(sources) == 1 && links:
		dest = "."
	case len(sources) < 2:
		return
	default:
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
		_, isLink := c.Files.Target(c.abs(dest))
		into = len(sources) > 1 || strings.HasSuffix(dest, "/") && c.kind(sources[0]) != fileview.Folder ||
			c.kind(dest) == fileview.Folder || c.name == "rsync" && c.kind(sources[0]) == fileview.Folder
		if !remote && c.has("-T --no-target-directory") || links && isLink && c.has("-n -h --no-dereference") {
			into = false
		}
	}
	if remote && isRemote(dest) {
		dest = unknown
	}
	for _, source := range sources {
		name := filepath.Base(source)
		switch {
		case c.has("--parents --relative") || c.name == "rsync" && c.has("-R"):
			name = strings.TrimPrefix(source, "/")
		case name == ".." || c.name == "rsync" && strings.HasSuffix(source, "/"):
			name = "."
		case remote && isRemote(source):
			name = name[strings.LastIndexByte(name, ':')+1:]
		}
		target := dest
		if into {
			target = under(dest, name)
		}
		if links || !remote && c.name != "install" && c.has("-s -l --symbolic-link --link") && c.kind(source) != fileview.Folder {
			c.link(source, target)
		} else {
			c.transfer(source, target)
		}
	}
}

func isRemote(name string) bool {
	host, _, ok := strings.Cut(name, ":")
	return ok && !strings.Contains(host, "/")
}

func (c *call) link(source, target string) {
	symbolic := c.has("-s --symbolic --symbolic-link")
	if !symbolic {
		c.affect(Read, source)
	}
	if !symbolic || c.has("-r --relative") {
		source = c.abs(source) // a write through a hard link lands where one through a symbolic link does
	}
	c.affect(Replace, target)
	c.Files.MakeLink(c.abs(target), source)
}

// transfer follows the copy or move of one source to its own new name.
func (c *call) transfer(source, target string) {
	moves, tree := c.op == Remove, c.has(c.recurse)
	from, to := c.abs(source), c.abs(target)
	skips := func(rel string) bool { return c.name == "rsync" && ignored(c.all("--exclude"), rel) }
	c.report(Effect{Op: Read, Path: source, Tree: tree, Only: func(rel string) bool { return !skips(rel) }})
	if moves || c.has("--remove-source-files") {
		c.report(Effect{Op: Remove, Path: source, Tree: true})
	}
	keeps := c.has("--no-clobber --ignore-existing") || wordlist.Has("cp mv", c.name) && c.has("-n")
	put := func(op Op, name string) {
		if !keeps || c.kind(name) == fileview.Missing {
			c.affect(op, name)
		}
	}
	link, isLink := c.Files.Target(from)
	switch kind := c.kind(source); {
	case isLink && (moves || wordlist.Has("cp gcp", c.name) && c.has("-P -d -a --no-dereference")):
		put(Replace, target)
		c.Files.MakeLink(to, link)
	case kind == fileview.Folder && !tree:
	case kind == fileview.Folder:
		c.tree(source, func(rel string, kind fileview.Kind) bool {
			if skips(rel) {
				return false
			}
			if kind != fileview.Folder {
				put(Write, under(target, rel))
			}
			return true
		})
		c.overwriteNotable(source, target, skips, put)
		c.Files.MakeFolder(to)
	case kind == fileview.Missing && (c.kind(target) == fileview.Folder || strings.HasSuffix(target, "/.")):
		c.fill(target)
	case moves:
		put(Replace, target)
		text := c.Files.Content(from)
		c.Files.Remove(to)
		c.Files.MakeFile(to, text)
	default:
		put(Write, target)
		c.Files.MakeFile(to, c.Files.Content(from))
		c.opaque = c.opaque || kind == fileview.Missing
	}
	if c.name == "rsync" && slices.ContainsFunc(c.options, func(o option) bool { return strings.HasPrefix(o.name, "--del") }) {
		c.report(Effect{Op: Remove, Path: under(target, "."), Tree: true, Only: func(rel string) bool { return !skips(rel) }})
	}
	if moves {
		c.Files.Remove(from)
	}
}

// overwriteNotable covers the part of a source that was too large to walk.
func (c *call) overwriteNotable(source, target string, skips func(string) bool, put func(Op, string)) {
	for _, rel := range c.notable(target) {
		if !skips(rel) && c.kind(under(source, rel)) == fileview.File {
			put(Write, under(target, rel))
		}
	}
}

// notable returns the notable files below a folder, by relative path.
func (f frame) notable(dir string) (rels []string) {
	if f.kind(dir) != fileview.Folder {
		return nil
	}
	root := f.Files.Resolve(f.abs(dir), true).Real
	for _, path := range f.Notable(root) {
		f.spend(0, len(path))
		if rel, ok := strings.CutPrefix(path, strings.TrimSuffix(root, "/")+"/"); ok {
			rels = append(rels, rel)
		}
	}
	return rels
}

// tree walks a folder. Of one that is too large, it also visits the notable files that the walk didn't reach.
func (f frame) tree(dir string, visit func(rel string, kind fileview.Kind) bool) {
	entered := map[string]bool{}
	once := func(rel string, kind fileview.Kind) bool {
		enter, seen := entered[rel]
		if !seen {
			enter = visit(rel, kind)
			entered[rel] = enter
		}
		return enter
	}
	if f.Files.Walk(f.abs(dir), once) {
		return
	}
next:
	for _, rel := range f.notable(dir) {
		for i := range len(rel) {
			if rel[i] == '/' && !once(rel[:i], fileview.Folder) {
				continue next
			}
		}
		once(rel, fileview.File)
	}
}

// changeMode allows for modes that look like options, as in `chmod -w`.
func changeMode(c *call) {
	if c.has("-w -x -r -i -a -s") {
		c.skip = 0
	}
	c.plain()
}

// rename follows Perl's `rename s/a/b/ FILE…` and util-linux's `rename a b FILE…`.
func rename(c *call) {
	if c.has(c.unless) || len(c.operands) < 2 {
		return
	}
	expr, files := append(c.all("-e"), c.operands[0])[0], c.files()
	from, to := c.operands[0], c.operands[1]
	applies := func(name string) bool { return strings.Contains(name, from) }
	if parts := strings.Split(expr, "/"); len(parts) >= 4 && wordlist.Has("s y tr", parts[0]) {
		from, to = strings.Trim(strings.ReplaceAll(parts[1], `\`, ""), "^$"), parts[2]
		if applies = c.regexp(parts[1]); applies == nil || parts[0] != "s" {
			applies = func(string) bool { return true }
		}
	} else {
		files = c.operands[2:]
	}
	for _, name := range files {
		if applies(name) {
			c.report(Effect{Op: Remove, Path: name, Tree: true})
			c.affect(Replace, strings.Replace(name, from, to, 1))
		}
	}
}

func dd(c *call) {
	for _, operand := range c.operands {
		key, name, _ := strings.Cut(operand, "=")
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			name = under(c.variable("HOME").String(), rest)
		}
		switch key {
		case "if":
			c.affect(Read, name)
		case "of":
			c.affect(Write, name)
		}
	}
	c.println(unknown)
}

// download follows curl and wget.
func download(c *call) {
	names, dir, byURL := c.all("-o --output"), c.value("--output-dir"), c.has("-O --remote-name --remote-name-all")
	if c.name == "wget" {
		names, dir = c.all("-O --output-document"), ""
		if byURL = names == nil && !c.has("--spider"); byURL {
			dir = c.value("-P --directory-prefix")
		}
	}
	for _, url := range append(c.all("--url"), c.operands...) {
		c.mention(url)
		if url, _, _ = strings.Cut(url, "?"); byURL {
			names = append(names, filepath.Base(url))
		}
	}
	for _, data := range c.all("-d -F -H --data --data-binary --form --header") {
		if strings.Contains(data, "@") {
			c.mention(data)
		}
	}
	for _, name := range names {
		if name != "-" {
			c.affect(Write, under(dir, name))
		}
	}
	c.println(unknown)
}
