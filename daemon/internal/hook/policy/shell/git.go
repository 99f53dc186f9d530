package shell

import (
	"cmp"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

func git(c *call) {
	if len(c.operands) > 0 {
		c.visit(Effect{Op: Run, Args: append([]string{"git"}, c.operands...)}) // so that "git push*" matches `git -C dir push`
		c.status = c.start(gitCommands, c.operands[0], c.operands[1:])
	}
}

// top returns the top of the work tree, or else the current folder.
func (c *call) top() string { return cmp.Or(c.Files.Repository(c.resolve(".").Real), c.dir) }

// gitFile returns the text of a file in the work tree's git folder.
func (c *call) gitFile(name string) string {
	dir := c.top() + "/.git"
	if other, ok := strings.CutPrefix(c.Files.Content(dir), "gitdir: "); ok {
		dir = under(c.top(), strings.TrimSpace(other))
	}
	return c.Files.Content(dir + "/" + name)
}

// gitPaths follows the subcommands that act on pathspecs.
func gitPaths(c *call) {
	specs, fromCommit := c.operands, c.has("-s --source")
	switch first := c.operand(0); {
	case !c.changes(), c.name == "restore" && c.has("-S --staged") && !c.has("-W --worktree"):
		return
	case c.name == "checkout" && first != "" && c.args[0] != "--" &&
		(c.resolve(first).Kind == Missing && !strings.Contains(first, "*") || known(c.gitFile("refs/heads/"+first))):
		specs, fromCommit = specs[1:], first != "HEAD"
	case c.name == "clean" && len(specs) == 0:
		specs = []string{"."}
	}
	top, index, ignored := c.top(), readIndex(c.gitFile("index")), c.all("-e --exclude")
	if c.name == "clean" && !c.has("-x") {
		ignored = append(ignored, lines(c.gitFile("info/exclude")+"\n"+c.Files.Content(top+"/.gitignore"))...)
	}
	c.pathspecs(specs, func(dir string, picks func(string) bool) {
		c.affect(c.op, func(rel string) bool {
			path := filepath.Join(c.resolve(dir).Real, rel)
			name, _ := fspath.Rel(path, top)
			entry, tracked := index[name]
			if c.name == "clean" {
				return picks(rel) && !tracked && c.matchesAny(ignored, name) == c.has("-X")
			}
			return picks(rel) && (index == nil || tracked && (c.name == "rm" || fromCommit || entry.differs(path)))
		}, dir)
	})
}

// pathspecs gives each pathspec as a file or folder, and a test for what is below it.
func (c *call) pathspecs(specs []string, visit func(path string, picks func(rel string) bool)) {
	var excluded []string
	for _, spec := range specs {
		if strings.HasPrefix(spec, ":") {
			excluded = append(excluded, strings.TrimLeft(strings.TrimPrefix(spec, ":(exclude)"), ":!^"))
		}
	}
	for _, spec := range specs {
		glob := "*"
		if i := strings.IndexAny(spec, "*?["); i >= 0 {
			i = strings.LastIndexByte(spec[:i], '/') + 1
			spec, glob = cmp.Or(spec[:i], "."), spec[i:]
		}
		if !strings.HasPrefix(spec+glob, ":") && !strings.HasPrefix(glob, ":") {
			visit(spec, func(rel string) bool { return c.matches(glob, rel) && !c.matchesAny(excluded, under(spec, rel)) })
		}
	}
}

func gitPrint(c *call) {
	if c.has("--show-toplevel") {
		c.println(c.top())
		c.status = succeeds
		return
	}
	c.printLines(func() (found []string) {
		if c.name == "ls-files" && !c.has("-o -m -d --others --modified --deleted") {
			if len(c.operands) == 0 {
				c.operands = []string{"."}
			}
			c.pathspecs(c.operands, func(dir string, picks func(string) bool) {
				found = append(found, slices.DeleteFunc(c.protected(dir), func(name string) bool {
					return !picks(strings.TrimPrefix(name, under(dir, "")))
				})...)
			})
		}
		return append(found, Unknown)
	})
}

type indexEntry struct{ seconds, size uint32 }

// readIndex lists the tracked files in an index of version 2 or 3 with SHA-1 names, or returns nil.
// Running git would run whatever the repository's settings name.
func readIndex(text string) map[string]indexEntry {
	const header, fixed, extendedFlag = 12, 62, 0x4000
	data := []byte(text)
	if len(data) < header || text[:7] != "DIRC\x00\x00\x00" || data[7] != 2 && data[7] != 3 {
		return nil
	}
	index, count := map[string]indexEntry{}, binary.BigEndian.Uint32(data[8:])
	for data = data[header:]; count > 0; count-- {
		if len(data) < fixed {
			return nil
		}
		flags, start := int(binary.BigEndian.Uint16(data[fixed-2:])), fixed
		if flags&extendedFlag != 0 {
			start += 2
		}
		end := start + flags&0xfff
		if len(data) < (end+8)&^7 || data[end] != 0 {
			return nil
		}
		index[string(data[start:end])] = indexEntry{binary.BigEndian.Uint32(data[8:]), binary.BigEndian.Uint32(data[36:])}
		data = data[(end+8)&^7:]
	}
	return index
}

// differs reports whether the file may have changed since git last looked at it.
func (e indexEntry) differs(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || uint32(info.Size()) != e.size || uint32(info.ModTime().Unix()) != e.seconds
}
