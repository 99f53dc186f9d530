package shell

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A finder evaluates find's expression for one path.
type finder struct {
	frame
	path           string
	level          int
	rest           []string
	pruned, unsure bool // unsure once a test can't be answered, after which nothing is taken to happen
}

// find tries the expression on each protected file and the folders above it.
func find(c *call) {
	args := slices.DeleteFunc(slices.Clone(c.args), func(arg string) bool { return listed("-H -L -P -E -depth -xdev", arg) })
	n := slices.IndexFunc(append(args, "-"), func(arg string) bool { return strings.HasPrefix(arg, "-") || listed("( !", arg) })
	roots, expr := args[:n], args[n:]
	if n == 0 {
		roots = []string{"."}
	}
	uses := func(list string) bool {
		return slices.ContainsFunc(expr, func(arg string) bool { return listed(list, arg) })
	}
	if uses("-delete -exec -execdir") {
		// Other files may match too, so each command is also followed for an unknown one.
		for e := (finder{frame: c.frame, path: Unknown, rest: expr}); len(e.rest) > 0; {
			if listed("-exec -execdir", e.next()) {
				e.primary("-exec", true)
			}
		}
		c.walk(roots, expr)
		c.println(Unknown)
		return
	}
	if !uses("-print -print0 -printf -ls") {
		expr = slices.Concat([]string{"("}, expr, []string{")", "-print"})
	}
	f := c.subshell()
	c.print(func() string {
		f.out = &stream{}
		f.walk(roots, expr)
		return f.text(f.out) + Unknown + "\n"
	})
}

func (f frame) walk(roots, expr []string) {
	for _, root := range roots {
		pruned := map[string]bool{}
		for _, file := range f.protected(root) {
			path := root
			for level, name := range strings.Split(strings.TrimPrefix(file, strings.TrimSuffix(root, "/")), "/") {
				if level > 0 {
					path = under(path, name)
				}
				if _, seen := pruned[path]; !seen {
					e := finder{frame: f, path: path, level: level, rest: expr}
					e.or(true)
					pruned[path] = e.pruned
				}
				if pruned[path] {
					break
				}
			}
		}
	}
}

func (e *finder) next() (arg string) {
	e.spend(0, 64)
	if len(e.rest) > 0 {
		arg, e.rest = e.rest[0], e.rest[1:]
	}
	return arg
}

// or evaluates up to a closing parenthesis. Unless live is set, it only passes over the words.
func (e *finder) or(live bool) bool {
	e.frame = e.deeper(1)
	earlier, current, negated := false, true, false
	for arg := e.next(); arg != "" && arg != ")"; arg = e.next() {
		switch arg {
		case "-o", "-or":
			earlier, current = earlier || current, true
		case "!", "-not":
			negated = !negated
		case "-a", "-and":
		default:
			current = e.primary(arg, live && current && !earlier && !e.unsure) != negated && current
			negated = false
		}
	}
	return earlier || current
}

func (e *finder) primary(name string, live bool) bool {
	switch name {
	case "(":
		return e.or(live)
	case "-name":
		return e.matches(e.next(), filepath.Base(e.path))
	case "-iname":
		return e.matches(strings.ToLower(e.next()), strings.ToLower(filepath.Base(e.path)))
	case "-path", "-wholename":
		return e.matches(e.next(), e.path)
	case "-type":
		kind := e.next()
		return kind != "l" && (kind == "d") == e.isFolder(e.path)
	case "-mindepth", "-maxdepth":
		n, _ := strconv.Atoi(e.next())
		e.unsure = e.unsure || name == "-mindepth" && e.level < n || name == "-maxdepth" && e.level > n
	case "-exec", "-execdir":
		var args []string
		for arg := e.next(); len(e.rest) > 0 && arg != ";" && arg != "+"; arg = e.next() {
			args = append(args, arg)
		}
		if live {
			e.exec(args, name == "-execdir")
		}
	case "-delete":
		if live {
			e.affect(Remove, nil, e.path)
		}
	case "-print", "-print0":
		if live {
			e.println(e.path)
		}
	case "-prune":
		e.pruned = e.pruned || live
	default:
		e.unsure = e.unsure || live
	}
	return true
}

func (e *finder) exec(args []string, inFolder bool) {
	f, path := e.subshell(), e.path
	if inFolder {
		f, path = e.inside(filepath.Dir(path)), "./"+filepath.Base(path)
	}
	f.run(f.substituted(args, "{}", path))
	e.unsure = len(args) > 0 && listed("grep test [", args[0]) // a test for the actions after it
}
