package suite

import (
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxValue is the longest value of a variable that is kept.
const maxValue = 64 << 10

var (
	assertion = lazily(`(?m)(^|[;&|(])\s*[@!-]?\s*(test|\[\[?|diff|cmp|grep)\s`)
	// Output that goes through these is still only read by a person.
	pagers = wordSet(`tee tail head cat less`)
)

// A scope is what is known at a command. No command is ever run: every branch is taken, and what isn't known is unset.
type scope struct {
	dir string
	// script is the file that the command is in. It is "" in the guard, a recipe or a package's script.
	script, zero string
	callers      []string
	args         []string
	// vars also has each function, as its name and "()".
	vars map[string]string
	// captured is set where output goes to a pipe, a file or a substitution.
	captured bool
	// asserts is set in a guard or recipe that compares things itself.
	asserts bool
	// inBatch is set while the scripts that a wildcard names are run in turn.
	inBatch bool
	// inputs are a recipe's prerequisites.
	inputs []string
	depth  int
}

func (s *scope) subshell() *scope {
	inner := *s
	inner.vars = maps.Clone(s.vars)
	inner.depth++
	return &inner
}

func (s *scope) calling(script string, args []string) *scope {
	inner := s.subshell()
	inner.script, inner.zero, inner.args = script, script, args
	inner.captured, inner.inBatch, inner.inputs = false, false, nil
	inner.callers = append(slices.Clip(s.callers), script)
	return inner
}

func (s *scope) active(script string) bool { return slices.Contains(s.callers, script) }

// Get, Set and Each make a scope the environment of an expansion.
func (s *scope) Get(name string) expand.Variable {
	value, set := s.vars[name]
	switch n, err := strconv.Atoi(name); {
	case name == "@" || name == "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, s.args...)}
	case name == "0":
		value, set = path.Join(top, s.zero), true
	case err == nil && n > 0 && n <= len(s.args):
		value, set = s.args[n-1], true
	case name == "BASH_SOURCE":
		value, set = path.Join(top, s.script), true
	case name == "BATS_TEST_DIRNAME":
		value, set = path.Join(top, path.Dir(s.zero)), true
	case name == "PWD":
		value, set = path.Join(top, s.dir), true
	case strings.HasPrefix(name, "HOME"): // or ~user would be looked up on this machine
		value, set = "/<home>", true
	}
	if !set {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func (s *scope) Set(name string, v expand.Variable) error {
	s.vars[name] = v.String()
	return nil
}

func (s *scope) Each(func(string, expand.Variable) bool) {}

// inline follows shell text that isn't a file of its own.
func (r *reach) inline(s *scope, text string) {
	inner := s.subshell()
	inner.asserts = s.asserts || assertion().MatchString(text)
	r.shell(inner, text)
}

func (r *reach) shell(s *scope, text string) {
	if len(text) > maxParsed {
		return
	}
	language := syntax.LangBash
	if path.Ext(s.script) == ".bats" {
		language = syntax.LangBats
	}
	file, err := syntax.NewParser(syntax.Variant(language)).Parse(strings.NewReader(text), "")
	if err != nil {
		r.mentions(s.subshell(), text)
		return
	}
	r.statements(s, file.Stmts)
}

func (r *reach) statements(s *scope, statements []*syntax.Stmt) {
	for _, statement := range statements {
		r.statement(s, statement)
	}
}

func (r *reach) statement(s *scope, statement *syntax.Stmt) {
	if !r.step(s.depth) {
		return
	}
	before := s.captured
	defer func() { s.captured = before }()
	s.captured = before || statement.Negated
	for _, redirect := range statement.Redirs {
		target := strings.Join(r.fields(s, redirect.Word), " ")
		switch redirect.Op {
		case syntax.RdrIn:
			r.data(s, target)
		case syntax.RdrOut, syntax.AppOut, syntax.RdrAll:
			isOutput := redirect.N == nil || redirect.N.Value == "1"
			s.captured = s.captured || isOutput && target != "/dev/null" && path.Ext(target) != ".log"
		}
	}
	if statement.Cmd != nil {
		syntax.Walk(statement.Cmd, func(node syntax.Node) bool { return r.node(s, node) })
	}
}

// node follows a piece of syntax, and reports whether its parts are still to be followed.
func (r *reach) node(s *scope, node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.Stmt:
		r.statement(s, node)
	case *syntax.Subshell:
		r.statements(s.subshell(), node.Stmts)
	case *syntax.Word:
		r.fields(s, node)
	case *syntax.Assign:
		r.assign(s, node)
	case *syntax.CallExpr:
		for _, assign := range node.Assigns {
			r.assign(s, assign)
		}
		r.command(s, r.fields(s, node.Args...))
	case *syntax.FuncDecl:
		if node.Name != nil {
			s.vars[node.Name.Value+"()"] = ""
			r.functions[node.Name.Value] = node.Body
		}
		r.statement(s.subshell(), node.Body)
	case *syntax.BinaryCmd:
		if node.Op != syntax.Pipe && node.Op != syntax.PipeAll {
			return true
		}
		left := s.subshell()
		call, isCall := node.Y.Cmd.(*syntax.CallExpr)
		left.captured = s.captured || !isCall || len(call.Args) == 0 || !pagers[call.Args[0].Lit()]
		r.statement(left, node.X)
		r.statement(s.subshell(), node.Y)
	case *syntax.ForClause:
		loop, ok := node.Loop.(*syntax.WordIter)
		if !ok {
			return true
		}
		values := append(r.fields(s, loop.Items...), "")
		r.lists(s, values)
		for i, value := range values[:max(len(values)-1, 1)] {
			if i >= maxAlike && isTest(value) {
				continue
			}
			s.vars[loop.Name.Value] = value
			r.statements(s, node.Do)
		}
	default:
		return true
	}
	return false
}

func (r *reach) assign(s *scope, assign *syntax.Assign) {
	if assign.Name == nil {
		return
	}
	value, _ := expand.Literal(r.expansion(s), assign.Value) // what can't be expanded isn't known
	if assign.Array != nil {
		for _, element := range assign.Array.Elems {
			value += " " + strings.Join(r.fields(s, element.Value), " ")
		}
	}
	r.set(s, assign.Name.Value, value)
}

func (r *reach) set(s *scope, name, value string) {
	if len(value) > maxValue {
		value = ""
	}
	s.vars[name] = value
	switch name {
	case "PATH", "PYTHONPATH":
		folders := r.importFolders
		if name == "PATH" {
			folders = r.programFolders
		}
		for word := range strings.SplitSeq(value, ":") {
			if dir, ok := r.locate(s, word); ok {
				folders[dir] = true
			}
		}
	case "NODE_OPTIONS", "PYTEST_ADDOPTS", "RUBYOPT", "GOFLAGS":
		r.flags(s, strings.Fields(value))
	case "BASH_ENV", "MAKEFILES", "PYTEST_PLUGINS":
		r.setupFile(s, value)
	}
}

// fields expands words, and follows the commands in them. Wildcards stay as they are.
func (r *reach) fields(s *scope, words ...*syntax.Word) (fields []string) {
	for _, word := range words {
		if word != nil {
			expanded, _ := expand.Fields(r.expansion(s), word) // what can't be expanded isn't known
			fields = append(fields, expanded...)
		}
	}
	return fields
}

func (r *reach) expansion(s *scope) *expand.Config {
	return &expand.Config{
		Env: s,
		CmdSubst: func(w io.Writer, substitution *syntax.CmdSubst) error {
			_, err := io.WriteString(w, r.output(s, substitution.Stmts))
			return err
		},
		ProcSubst: func(substitution *syntax.ProcSubst) (string, error) {
			r.output(s, substitution.Stmts)
			return "-", nil
		},
	}
}

// printed is the variable in which a command leaves its output, where that is a path.
const printed = "<output>"

// contentOf starts a word that stands for the lines of the file named after it.
const contentOf = "<content>"

func (r *reach) output(s *scope, statements []*syntax.Stmt) string {
	inner := s.subshell()
	inner.captured, inner.vars[printed] = true, ""
	r.statements(inner, statements)
	return inner.vars[printed]
}
