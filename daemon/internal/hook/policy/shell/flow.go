package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A status is what is known of how a command ends.
type status int

const (
	fails status = iota - 1
	maybe
	succeeds
	endsRound // by continue or break
)

func statusOf(ok bool) status {
	if ok {
		return succeeds
	}
	return fails
}

func (f frame) block(stmts []*syntax.Stmt) (s status) {
	for i := 0; i < len(stmts) && s != endsRound; i++ {
		s = f.stmt(stmts[i])
	}
	return s
}

// branch follows statements that run if a condition succeeds.
func (f frame) branch(condition status, stmts ...*syntax.Stmt) status {
	if condition == succeeds {
		return f.block(stmts)
	}
	if condition == maybe {
		f.block(stmts)
	}
	return maybe
}

func (f frame) stmt(s *syntax.Stmt) status {
	f = f.deeper(1)
	for _, r := range s.Redirs {
		f = f.redirected(r)
	}
	if s.Background {
		f = f.subshell()
	}
	result := f.command(s.Cmd)
	if s.Negated {
		return -result
	}
	return result
}

func (f frame) redirected(r *syntax.Redirect) frame {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if r.Hdoc != nil && r.Word.Lit() == "" { // a quoted delimiter keeps backslashes too
			f.in = &stream{ready: r.Hdoc.Lit()}
			f.spend(0, len(f.in.ready))
		} else {
			f.in = &stream{ready: f.expanded(expand.Document, r.Hdoc)}
		}
	case syntax.WordHdoc:
		f.in = &stream{ready: f.expanded(expand.Literal, r.Word)}
	default:
		for _, name := range f.fields(r.Word) {
			switch {
			case r.Op == syntax.RdrIn:
				f.affect(Read, nil, name)
				f.in = f.open(name)
			case (r.Op == syntax.DplIn || r.Op == syntax.DplOut) && strings.Trim(name, "0123456789-") == "":
			case r.N != nil && r.N.Value != "1":
				f.affect(Write, nil, name)
			default:
				f.affect(Write, nil, name)
				f.out = &stream{}
				f.written[filepath.Clean(f.abs(name))] = f.out
			}
		}
	}
	return f
}

func (f frame) command(command syntax.Command) status {
	switch c := command.(type) {
	case *syntax.CallExpr:
		args := f.fields(c.Args...)
		if len(c.Assigns) > 0 && len(args) > 0 {
			f = f.subshell()
		}
		f.assign(c.Assigns)
		return f.run(args)
	case *syntax.DeclClause:
		f.assign(c.Args)
	case *syntax.FuncDecl:
		if c.Name != nil {
			f.funcs[c.Name.Value] = c.Body
		}
	case *syntax.Block:
		return f.block(c.Stmts)
	case *syntax.Subshell:
		f.subshell().block(c.Stmts)
	case *syntax.BinaryCmd:
		return f.binary(c)
	case *syntax.IfClause:
		return f.conditional(c)
	case *syntax.CaseClause:
		return f.cases(c)
	case *syntax.ForClause:
		f.forLoop(c)
	case *syntax.WhileClause:
		f.whileLoop(c)
	case *syntax.TestClause:
		if b, ok := c.X.(*syntax.BinaryTest); ok && listed("= == !=", b.Op.String()) {
			left, _ := b.X.(*syntax.Word)
			right, _ := b.Y.(*syntax.Word)
			return f.compare(f.expanded(expand.Literal, left), b.Op.String(), f.expanded(expand.Pattern, right))
		}
		f.nested(c)
	case nil:
	default:
		f.nested(c)
	}
	return maybe
}

// nested follows the statements within a construct that has no effect of its own, such as `time` or arithmetic.
func (f frame) nested(node syntax.Node) {
	syntax.Walk(node, func(n syntax.Node) bool {
		f.spend(0, 64)
		s, isStmt := n.(*syntax.Stmt)
		if isStmt {
			f.stmt(s)
		}
		return !isStmt
	})
}

func (f frame) compare(text, operator, pattern string) status {
	if !known(text + pattern) {
		return maybe
	}
	return statusOf(f.matches(pattern, text) == (operator != "!="))
}

func (f frame) binary(c *syntax.BinaryCmd) status {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		left, right := f.subshell(), f.subshell()
		left.out = &stream{}
		right.in = left.out
		left.stmt(c.X)
		right.stmt(c.Y)
		return maybe
	}
	left := f.stmt(c.X)
	goesOn := left * statusOf(c.Op == syntax.AndStmt)
	if goesOn == fails {
		return left
	}
	return f.branch(goesOn, c.Y)
}

func (f frame) conditional(c *syntax.IfClause) status {
	condition := succeeds // of an else
	if len(c.Cond) > 0 {
		condition = f.block(c.Cond)
	}
	if c.Else == nil || condition == succeeds {
		return f.branch(condition, c.Then...)
	}
	f.subshell().branch(condition, c.Then...)
	return f.branch(-condition, &syntax.Stmt{Cmd: c.Else})
}

func (f frame) cases(c *syntax.CaseClause) status {
	text := f.expanded(expand.Literal, c.Word)
	for _, item := range c.Items {
		match := fails
		for _, pattern := range item.Patterns {
			match = max(match, f.compare(text, "=", f.expanded(expand.Pattern, pattern)))
		}
		result := f.branch(match, item.Stmts...)
		if match == succeeds && item.Op == syntax.Break {
			return result
		}
	}
	return maybe
}

// each follows one round of a loop for each item.
func (f frame) each(items []string, round func(f frame, item string)) {
	f.inLoop = true
	for i, item := range items {
		f.rounds++
		if i == 0 || f.rounds <= maxRounds || len(f.protected(item)) > 0 {
			round(f, item)
		}
	}
}

func (f frame) forLoop(c *syntax.ForClause) {
	loop, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		f.branch(maybe, c.Do...)
		return
	}
	items := f.params
	if loop.InPos.IsValid() {
		items = f.fields(loop.Items...)
	}
	f.each(items, func(f frame, item string) {
		f.vars[loop.Name.Value] = scalar(item)
		f.block(c.Do)
	})
}

// whileLoop follows `while read NAME` for each line of the input, and any other loop once.
func (f frame) whileLoop(c *syntax.WhileClause) {
	items, name := []string{Unknown}, ""
	if len(c.Cond) > 0 {
		if read, ok := c.Cond[0].Cmd.(*syntax.CallExpr); ok && len(read.Args) > 1 && read.Args[0].Lit() == "read" {
			items, name = slices.Concat(lines(f.text(f.in)), items), read.Args[len(read.Args)-1].Lit()
		}
	}
	f.block(c.Cond)
	f.each(items, func(f frame, item string) {
		f.vars[name] = scalar(item)
		f.block(c.Do)
	})
}
