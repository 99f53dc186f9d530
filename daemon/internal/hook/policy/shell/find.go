package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/pattern"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// A found file is one that find's expression is applied to.
type found struct {
	path   string // as find prints it
	kind   fileview.Kind
	pruned bool
}

type predicate func(*found) status

// A search is a find command: its expression, and what each action has been given.
type search struct {
	*call
	rest               []string
	minDepth, maxDepth int
	actions            []*action
}

type action struct {
	name  string
	args  []string
	batch bool
	paths []string
}

func find(c *call) {
	s := &search{call: c, rest: c.args, maxDepth: maxDepth}
	follow := false
	for len(s.rest) > 0 && wordlist.Has("-H -L -P -E", s.rest[0]) {
		follow = s.next() != "-P"
	}
	var roots []string
	for len(s.rest) > 0 && !strings.HasPrefix(s.rest[0], "-") && !wordlist.Has("( !", s.rest[0]) {
		roots = append(roots, s.next())
	}
	if roots == nil {
		roots = []string{"."}
	}
	test := s.either(0)
	if s.actions == nil {
		tests, printing := test, s.act(&action{name: "-print"})
		test = func(f *found) status {
			if tests(f) == no {
				return no
			}
			return printing(f)
		}
	}
	walked := false
	walk := func() {
		if !walked {
			walked = true
			for _, root := range roots {
				s.walk(root, follow, test)
			}
		}
	}
	for _, a := range s.actions {
		if strings.HasPrefix(a.name, "-print") {
			c.printLines(func() []string { walk(); return a.paths })
			continue
		}
		walk()
		s.perform(a)
	}
}

func (s *search) next() (word string) {
	if len(s.rest) > 0 {
		word, s.rest = s.rest[0], s.rest[1:]
	}
	return word
}

func (s *search) walk(root string, follow bool, test predicate) {
	visit := func(path string, kind fileview.Kind, depth int) bool {
		f := &found{path: path, kind: kind}
		s.spend(0, 8*len(s.args))
		if depth >= s.minDepth && depth <= s.maxDepth {
			test(f)
		}
		return !f.pruned && depth < s.maxDepth
	}
	if !filepath.IsAbs(s.abs(root)) {
		return
	}
	kind := s.Files.Resolve(s.abs(root), follow).Kind
	if visit(root, kind, 0) && kind == fileview.Folder {
		s.tree(root, func(rel string, kind fileview.Kind) bool {
			return visit(under(root, rel), kind, 1+strings.Count(rel, "/"))
		})
	}
}

func (s *search) perform(a *action) {
	switch {
	case a.name == "-delete":
		s.affect(Remove, a.paths...)
	case strings.HasSuffix(a.name, "dir"):
		for _, path := range s.sample(a.paths) {
			s.inside(filepath.Dir(path)).runEach(a.args, "{}", []string{"./" + filepath.Base(path)})
		}
	case !a.batch:
		s.runEach(a.args, "{}", a.paths)
	case len(a.paths) > 0:
		s.subshell().run(slices.Concat(a.args[:len(a.args)-1], a.paths))
	}
}

// either reads alternatives joined by -o, each a run of tests that must all hold.
func (s *search) either(depth int) predicate {
	alternatives := [][]predicate{nil}
	for len(s.rest) > 0 && s.rest[0] != ")" {
		if wordlist.Has("-o -or ,", s.rest[0]) {
			s.next()
			alternatives = append(alternatives, nil)
			continue
		}
		last := &alternatives[len(alternatives)-1]
		*last = append(*last, s.primary(depth))
	}
	return func(f *found) status {
		result := no
		for _, tests := range alternatives {
			all := yes
			for i := 0; i < len(tests) && all != no; i++ {
				all = min(all, tests[i](f))
			}
			if result = max(result, all); result == yes {
				break
			}
		}
		return result
	}
}

func (s *search) act(a *action) predicate {
	s.actions = append(s.actions, a)
	return func(f *found) status {
		s.spend(0, 16+len(f.path))
		a.paths = append(a.paths, f.path)
		return maybe
	}
}

func (s *search) primary(depth int) predicate {
	s.deeper(depth)
	word := s.next()
	var mode pattern.Mode
	if strings.HasPrefix(word, "-i") {
		mode = pattern.NoGlobCase
	}
	switch word {
	case "!", "-not":
		inner := s.primary(depth + 1)
		return func(f *found) status { return -inner(f) }
	case "(":
		inner := s.either(depth + 1)
		s.next()
		return inner
	case "-name", "-iname":
		match := s.glob(s.next(), mode)
		return func(f *found) status { return statusOf(match(filepath.Base(f.path))) }
	case "-path", "-ipath", "-wholename":
		match := s.glob(s.next(), mode)
		return func(f *found) status { return statusOf(match(f.path)) }
	case "-regex", "-iregex":
		match := s.regexp("(?i)^(?:" + extended(s.next()) + ")$")
		return func(f *found) status { return statusOf(match != nil && match(f.path)) }
	case "-type", "-xtype":
		letters := s.next()
		return func(f *found) status {
			if word == "-xtype" {
				return statusOf(strings.Contains(letters, "lfdl"[s.kind(f.path):][:1]))
			}
			return statusOf(strings.Contains(letters, "ffdl"[f.kind:][:1]))
		}
	case "-prune":
		return func(f *found) status { f.pruned = true; return yes }
	case "-maxdepth":
		s.maxDepth, _ = strconv.Atoi(s.next())
	case "-mindepth":
		s.minDepth, _ = strconv.Atoi(s.next())
	case "-delete", "-print", "-print0":
		return s.act(&action{name: word})
	case "-printf":
		s.next()
		return s.act(&action{name: word})
	case "-fprint", "-fprint0", "-fprintf", "-fls":
		s.affect(Write, s.next())
	case "-exec", "-execdir", "-ok", "-okdir":
		a := &action{name: word}
		for len(s.rest) > 0 {
			arg := s.next()
			if a.batch = arg == "+" && len(a.args) > 0 && a.args[len(a.args)-1] == "{}"; a.batch || arg == ";" {
				break
			}
			a.args = append(a.args, arg)
		}
		return s.act(a)
	case "-empty":
		return s.byInfo(func(f *found, info os.FileInfo) bool {
			entries, _ := s.Files.ReadDir(s.abs(f.path))
			return info.IsDir() && len(entries) == 0 || info.Mode().IsRegular() && info.Size() == 0
		})
	case "-size":
		arg := s.next()
		number := strings.TrimRight(arg, "ckMGb")
		unit := cmp.Or(map[string]int64{"c": 1, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}[arg[len(number):]], 512)
		return s.byInfo(func(_ *found, info os.FileInfo) bool { return measures(number, (info.Size()+unit-1)/unit) })
	case "-mtime", "-atime", "-ctime", "-mmin", "-amin", "-cmin":
		number, unit := s.next(), 24*time.Hour
		if strings.HasSuffix(word, "min") {
			unit = time.Minute
		}
		return s.byInfo(func(_ *found, info os.FileInfo) bool { return measures(number, int64(time.Since(info.ModTime())/unit)) })
	case "-newer":
		other, err := os.Stat(s.abs(s.next()))
		return s.byInfo(func(_ *found, info os.FileInfo) bool { return err != nil || info.ModTime().After(other.ModTime()) })
	case "-a", "-and", "-depth", "-xdev", "-mount", "-true":
	default:
		if len(s.rest) > 0 && !wordlist.Has("( ) !", s.rest[0]) && (!strings.HasPrefix(s.rest[0], "-") || word == "-perm") {
			s.next()
		}
		return func(*found) status { return maybe }
	}
	return func(*found) status { return yes }
}

func (s *search) byInfo(test func(*found, os.FileInfo) bool) predicate {
	return func(f *found) status {
		s.spend(0, 512)
		info, err := os.Lstat(s.abs(f.path))
		return statusOf(err == nil && test(f, info))
	}
}

// measures compares n with find's +N, -N or N.
func measures(number string, n int64) bool {
	limit, _ := strconv.ParseInt(strings.TrimLeft(number, "+-"), 10, 64)
	switch {
	case strings.HasPrefix(number, "+"):
		return n > limit
	case strings.HasPrefix(number, "-"):
		return n < limit
	}
	return n == limit
}

// fd is followed as the find command that means the same.
func fd(c *call) {
	own, run := c.args, []string(nil)
	if i := slices.IndexFunc(own, func(arg string) bool { return wordlist.Has("-x -X --exec --exec-batch", arg) }); i >= 0 {
		own, run = own[:i], slices.Concat([]string{"-exec"}, own[i+1:])
		if !slices.ContainsFunc(run, func(arg string) bool { return strings.Contains(arg, "{") }) {
			run = append(run, "{}")
		}
	}
	c = c.newCall(command{values: "-e -t -E -d --extension --type --exclude --max-depth"}, c.name, own)
	args := slices.Concat(c.operands[min(1, len(c.operands)):], []string{"-mindepth", "1"})
	for _, name := range c.all("-E --exclude") {
		args = append(args, "-name", name, "-prune", "-o")
	}
	if len(c.operands) > 0 && c.has("-g --glob") {
		args = append(args, "-name", c.operands[0])
	} else if len(c.operands) > 0 {
		args = append(args, "-regex", ".*/[^/]*"+strings.Trim(c.operands[0], "^$")+"[^/]*")
	}
	if ext := c.value("-e --extension"); ext != "" {
		args = append(args, "-name", "*."+ext)
	}
	if kind := c.value("-t --type"); kind != "" {
		args = append(args, "-type", kind[:1])
	}
	if run == nil {
		run = []string{"-print"}
	}
	find(c.newCall(command{}, "find", append(args, run...)))
}
