package shell

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// protected lists the protected files at or below name, spelt from it. What a search
// finds matters only if it is one of these, so no search reads the rest of the disk.
func (f frame) protected(name string) (found []string) {
	root := f.resolve(name).Real
	if !filepath.IsAbs(root) {
		return nil
	}
	for _, path := range f.Protected(root) {
		f.spend(0, 64+len(path))
		if rel, _ := fspath.Rel(path, root); rel == "." {
			found = append(found, name)
		} else {
			found = append(found, under(name, rel))
		}
	}
	return found
}

// regexp compiles an expression once. One that is bad matches nothing.
func (f frame) regexp(expr string) *regexp.Regexp {
	if f.compiled[expr] == nil {
		f.spend(1, 1024*len(expr))
		rx, err := regexp.Compile(expr)
		if err != nil {
			rx = regexp.MustCompile(`$.`)
		}
		f.compiled[expr] = rx
	}
	return f.compiled[expr]
}

func (f frame) search(expr, text string) bool {
	f.spend(0, (16+len(text))*(1+len(expr)/4))
	return f.regexp(expr).MatchString(text)
}

// matches matches text to a glob whose wildcards match slashes too.
func (f frame) matches(glob, text string) bool {
	f.spend(0, 4*len(glob))
	expr, err := pattern.Regexp(glob[:min(len(glob), maxPattern)], pattern.EntireString)
	return err == nil && f.search(expr, text)
}

// matchesAny reports whether a glob names the path or a folder above it, at any depth, as in an ignore file.
func (f frame) matchesAny(globs []string, path string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return f.matches("*/"+strings.Trim(glob, "/")+"/*", "/"+path+"/") })
}

func list(c *call) {
	dir := c.abs(cmp.Or(c.operand(0), "."))
	c.printLines(func() (names []string) {
		if c.has("-l") {
			return []string{Unknown}
		}
		if len(c.operands) > 1 || c.has("-d") || !c.isFolder(dir) {
			return c.operands
		}
		entries, _ := c.Files.ReadDir(dir)
		for _, e := range entries {
			names = append(names, e.Name())
		}
		return names
	})
}

func concatenate(c *call) {
	for i := range max(1, len(c.operands)) {
		in := c.open(c.operand(i))
		c.print(func() string { return c.text(in) })
	}
}

// someLines takes head and tail to keep every line, except that `head -1` keeps the first.
func someLines(c *call) {
	if c.name == "tail" || !c.has("-1") && c.value("-n") != "1" || len(c.options) > 1 {
		concatenate(c)
		return
	}
	in := c.open(c.operand(0))
	c.printLines(func() []string { return strings.SplitN(c.text(in), "\n", 2)[:1] })
}

func grep(c *call) {
	roots, below := c.files(), c.below()
	if c.name == "rg" && !c.has("-u --hidden") {
		visible := below
		below = func(rel string) bool { return !strings.Contains("/"+rel, "/.") && visible(rel) }
	}
	if len(roots) == 0 && below != nil && c.in == nil {
		roots = []string{"."}
	}
	c.affect(Read, below, roots...)
	// Braces are taken as plain, since a counted repeat costs far more than its length.
	expr := strings.NewReplacer(`\|`, "|", "{", "[{]").Replace(cmp.Or(strings.Join(c.all("-e --regexp"), "|"), c.operand(0)))
	if c.has("-i") {
		expr = "(?i)" + expr
	}
	inverted := c.has("-v")
	c.printLines(func() (found []string) {
		if len(roots) == 0 && !c.has("-o -c -n") {
			found = slices.DeleteFunc(lines(c.text(c.in)), func(line string) bool { return c.search(expr, line) == inverted })
		} else if c.has("-l --files-with-matches") && !c.has("-g -t --glob --type") {
			for _, root := range roots {
				found = append(found, slices.DeleteFunc(c.protected(root), func(name string) bool {
					return below != nil && !below(filepath.Clean(name)) || !c.search("(?m)"+expr, c.Files.Content(c.abs(name)))
				})...)
			}
		}
		return append(found, Unknown)
	})
}
