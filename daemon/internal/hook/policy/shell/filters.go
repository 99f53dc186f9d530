package shell

import (
	"encoding/base64"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// input returns what a filter reads: the named files, or else its standard input.
func (c *call) input(names []string) func() string {
	if len(names) == 0 || c.inert {
		names = []string{"-"}
	}
	all := &stream{}
	for _, name := range names {
		if name == "-" {
			all.parts = append(all.parts, func() string { return c.text(c.in) })
		} else {
			all.parts = append(all.parts, c.Files.Content(c.abs(name)))
		}
	}
	return func() string { return c.text(all) }
}

// filter follows the programs through which a list of names or a script commonly passes.
func filter(c *call) {
	c.plain()
	input := c.input(c.operands)
	c.print(func() string {
		text := input()
		switch c.name {
		case "base64":
			plain, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
			if err != nil || !c.has("-d -D --decode") {
				return unknown
			}
			return string(plain)
		case "tr":
			if len(c.operands) != 2 || !wordlist.Has(`\n \0`, c.operands[0]) {
				return unknown
			}
		case "head", "tail":
			all, count := lines(text), c.value("-n --lines")
			if len(c.args) > 0 && count == "" {
				count = strings.TrimPrefix(c.args[0], "-")
			}
			n, err := strconv.Atoi(count)
			if err != nil || n < 0 {
				n = 10
			}
			switch n = min(n, len(all)); {
			case c.name == "head":
				all = all[:n]
			case strings.HasPrefix(count, "+"):
				all = all[max(n-1, 0):]
			default:
				all = all[len(all)-n:]
			}
			return strings.Join(append(all, ""), "\n")
		}
		return text
	})
}

func tee(c *call) {
	c.plain()
	input := c.input(nil)
	for _, name := range c.operands {
		c.Files.MakeFile(c.abs(name), input)
	}
	c.print(input)
}

func list(c *call) {
	c.affect(Read, c.operands...)
	names, here := c.operands, c.frame
	if len(names) == 0 {
		names = []string{"."}
	}
	dirs := make([]string, len(names))
	for i, name := range names {
		dirs[i] = here.abs(name)
	}
	c.printLines(func() (out []string) {
		if c.has("-l") {
			return []string{unknown}
		}
		for i, name := range names {
			entries, err := c.Files.ReadDir(dirs[i])
			if err != nil && c.Files.Kind(dirs[i]) == fileview.File || c.has("-d") {
				out = append(out, name)
				continue
			}
			for _, e := range entries {
				if e.Name()[0] != '.' || c.has("-a -A") {
					out = append(out, e.Name())
				}
			}
		}
		return out
	})
}

// grep reports what is searched, and prints the lines or the file names that match.
func grep(c *call) {
	if c.has("--files") {
		c.skip = 0
	}
	files, tree := c.files(), c.has(c.recurse) || c.value("-d --directories") == "recurse"
	if len(files) == 0 && tree && (c.in == nil || c.recurse != always) {
		files = []string{"."}
	}
	for _, name := range files {
		if !c.has("--files") {
			c.report(Effect{Op: Read, Path: name, Tree: tree, Only: c.searches})
		}
	}
	input := c.input(files)
	c.printLines(func() (out []string) {
		match := c.matcher()
		if match == nil || c.has("-c -o -n -q") && !c.has("-l") {
			return []string{unknown}
		}
		if !c.has("-l -L --files --files-with-matches --files-without-match") {
			return slices.DeleteFunc(lines(input()), func(line string) bool { return known(line) && !match(line) })
		}
		try := func(name string) {
			if c.has("--files") {
				out = append(out, name)
			} else if text := c.Files.Content(c.abs(name))(); known(text) && slices.ContainsFunc(lines(text), match) != c.has("-L --files-without-match") {
				out = append(out, name)
			}
		}
		for _, name := range files {
			if c.kind(name) != fileview.Folder {
				try(name)
			} else if tree {
				c.tree(name, func(rel string, kind fileview.Kind) bool {
					if kind == fileview.File && c.searches(rel) {
						try(under(name, rel))
					}
					return filepath.Base(rel) != ".git"
				})
			}
		}
		return out
	})
}

// searches reports whether a recursive grep opens a file.
func (c *call) searches(rel string) bool {
	if c.recurse == always && !c.has("--hidden -. -u") && strings.Contains("/"+rel, "/.") {
		return false
	}
	wanted, unwanted := c.all("--include"), c.all("--exclude --exclude-dir")
	for _, glob := range c.all("-g --glob") {
		if rule, ok := strings.CutPrefix(glob, "!"); ok {
			unwanted = append(unwanted, rule)
		} else {
			wanted = append(wanted, glob)
		}
	}
	for _, ext := range c.all("-t --type") {
		wanted = append(wanted, "*."+ext)
	}
	return (wanted == nil || ignored(wanted, rel)) && !ignored(unwanted, rel)
}

// matcher returns grep's test for a line, or nil if it can't be known.
func (c *call) matcher() func(string) bool {
	exprs := c.all("-e --regexp")
	if exprs == nil {
		exprs = slices.Clone(c.operands[:min(c.skip, len(c.operands))])
	}
	for i, expr := range exprs {
		if c.has("-F --fixed-strings") || c.name == "fgrep" {
			exprs[i] = regexp.QuoteMeta(expr)
		} else if c.name == "grep" && !c.has("-E -P") {
			exprs[i] = extended(expr)
		}
	}
	expr := "(?:" + strings.Join(exprs, "|") + ")"
	if c.has("-x") {
		expr = "^" + expr + "$"
	} else if c.has("-w") {
		expr = `\b` + expr + `\b`
	}
	if c.has("-i --ignore-case") {
		expr = "(?i)" + expr
	}
	match, invert := c.regexp(expr), c.has("-v --invert-match")
	if match == nil || !known(expr) || c.has("-f --file") {
		return nil
	}
	return func(line string) bool { return match(line) != invert }
}

// extended turns a basic regular expression into an extended one.
func extended(expr string) string {
	return strings.NewReplacer(`\|`, "|", `\(`, "(", `\)`, ")", `\+`, "+", `\?`, "?", "(", `\(`, ")", `\)`).Replace(expr)
}

// ignored applies rules in the manner of .gitignore to a relative path.
func ignored(rules []string, rel string) (result bool) {
	rel = filepath.Clean(rel)
	for _, rule := range rules[:min(len(rules), 1000)] {
		rule, negated := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(rule), "/"), "!")
		if !strings.Contains(rule, "/") {
			rule = "**/" + rule
		}
		if rule = strings.TrimPrefix(strings.TrimPrefix(rule, "./"), "/"); pathMatches(rule, rel) || pathMatches(rule+"/**", rel) {
			result = !negated
		}
	}
	return result
}

// pathMatches is a glob match, for globs whose alternatives can't blow up.
func pathMatches(glob, rel string) bool {
	return len(glob) < 1024 && strings.Count(glob, "{") < 4 && doublestar.MatchUnvalidated(glob, rel)
}

// splitGlob returns the folder in which a glob starts, and a test for paths from there.
func splitGlob(glob string) (dir string, match func(rel string) bool) {
	dir, rest := doublestar.SplitPattern(glob)
	return dir, func(rel string) bool { return pathMatches(rest, rel) }
}
