package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// copyFiles follows the programs that take sources and a destination.
func copyFiles(c *call) {
	sources, dest := c.operands, c.value("-t --target-directory")
	if dest == "" && len(sources) > 1 {
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
	}
	if !c.changes() {
		return
	}
	dest = cmp.Or(dest, ".")
	if listed("rsync scp", c.name) && strings.Contains(dest, ":") {
		dest = Unknown
	}
	into := c.isFolder(dest) || strings.HasSuffix(dest, "/") || len(sources) > 1
	if c.has("-T --no-target-directory") || c.name == "ln" && c.has("-n") {
		into = false
	}
	for _, source := range sources {
		target := dest
		if into && (c.name != "rsync" || !strings.HasSuffix(source, "/")) {
			target = dest + "/" + filepath.Base(source[strings.IndexByte(source, ':')+1:])
		}
		if c.name == "ln" || !c.has("-n --no-clobber") || c.resolve(target).Kind == Missing {
			c.copyFile(source, target)
		}
	}
}

func (c *call) copyFile(source, target string) {
	below := c.below()
	switch {
	case c.name == "mv":
		c.affect(Remove, below, source)
	case c.name != "ln":
		c.affect(Read, below, source)
	case !c.has("-s --symbolic"): // a hard link leads to the same file, as a symbolic one does
		source = c.abs(source)
	}
	if below != nil && c.isFolder(source) {
		deletes := c.has("--delete")
		c.affect(Write, func(rel string) bool {
			return below(rel) && (deletes || c.resolve(source+"/"+rel).Kind != Missing)
		}, target+"/"+Unknown, target+"/.")
		return
	}
	c.affect(c.op, nil, target)
	if c.name == "ln" {
		c.Files.link(c.abs(target), source)
	}
}

func dd(c *call) {
	for _, operand := range c.operands {
		if name, ok := strings.CutPrefix(operand, "of="); ok {
			c.affect(Write, nil, name)
		}
	}
}

func tar(c *call) {
	if len(c.args) > 0 && !strings.HasPrefix(c.args[0], "-") { // as in `tar czf`
		c.options = nil
		c.parse(slices.Concat([]string{"-" + c.args[0]}, c.args[1:]))
	}
	there := c.inside(cmp.Or(c.value("-C --directory"), "."))
	if c.has("-c -r -u --create") {
		c.affect(Write, nil, c.all("-f --file")...)
		there.affect(Read, c.below(), c.operands...)
	} else if c.has("-x --extract") && !c.has("-O --to-stdout") {
		there.unpack(c.operands)
	}
}

func unzip(c *call) {
	if len(c.operands) > 0 && !c.has(c.unless) {
		c.inside(cmp.Or(c.value("-d"), ".")).unpack(c.operands[1:])
	}
}

// unpack reports the members that are named, or else a file of unknown name. The archive isn't opened.
func (f frame) unpack(members []string) {
	if len(members) == 0 {
		members = []string{"./" + Unknown}
	}
	f.affect(Replace, Everything, members...)
}

// download reports a file that is named after its URL.
func download(c *call) {
	if c.has("-O --remote-name") == (c.name == "curl") && !c.has("--output-document --spider") {
		for _, url := range c.operands {
			c.affect(Write, nil, "./"+filepath.Base(url))
		}
	}
	c.println(Unknown)
}

// sedWrite finds the file of a w command or flag.
const sedWrite = `(?m)(?:^|[;{]|/[gpI]*)\s*w +([^\n/][^\n]*[^\n/]|/.*[^\n/])$`

func sed(c *call) {
	for _, script := range append(c.all(c.given), c.operand(0)) {
		if strings.Contains(script, "w ") && c.search(sedWrite, script) {
			c.affect(Write, nil, c.regexp(sedWrite).FindStringSubmatch(script)[1])
		}
	}
	c.println(Unknown)
}

// editor takes an editor to save its files, unless it is given commands and none of them does.
func editor(c *call) {
	commands := strings.Join(c.all("-c --cmd"), "|")
	if c.changes() && (commands == "" || c.search(`(^|[|:\s])(wq?a?|xa?|write|update)\b`, commands)) {
		c.affect(Write, nil, c.operands...)
	}
	c.affect(Read, nil, c.operands...)
}
