package shell

import (
	"path/filepath"
	"slices"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A status is how a command ends. Only cd, read and comparisons of known text
// have a certain one; after any other, both branches are followed.
type status int8

const (
	no status = iota - 1
	maybe
	yes
)

func statusOf(ok bool) status {
	if ok {
		return yes
	}
	return no
}

func (f frame) block(stmts []*syntax.Stmt) (last status) {
	for _, s := range stmts {
		if f.leaving != "" {
			break
		}
		last = f.stmt(s)
	}
	return last
}

func (f frame) stmt(s *syntax.Stmt) status {
	if s == nil {
		return maybe
	}
	if f = f.deeper(1); s.Background || s.Coprocess {
		f = f.subshell()
	}
	var done []func()
	for _, r := range s.Redirs {
		if after := f.redirect(r); after != nil {
			done = append(done, after)
		}
	}
	if s.Cmd == nil && f.in != nil { // $(<file)
		f.print(func() string { return f.text(f.in) })
	}
	result := f.compound(s.Cmd)
	for _, after := range done {
		after()
	}
	if s.Negated {
		return -result
	}
	return result
}

func (f frame) compound(cmd syntax.Command) status {
	switch c := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return f.simple(c)
	case *syntax.Block:
		return f.block(c.Stmts)
	case *syntax.Subshell:
		return f.subshell().block(c.Stmts)
	case *syntax.BinaryCmd:
		return f.binary(c)
	case *syntax.IfClause:
		f.branch(c)
	case *syntax.CaseClause:
		f.choose(c)
	case *syntax.ForClause:
		f.forLoop(c)
	case *syntax.WhileClause:
		f.whileLoop(c)
	case *syntax.FuncDecl:
		if c.Name != nil {
			f.funcs[c.Name.Value] = c.Body
		}
	case *syntax.DeclClause:
		for _, a := range c.Args {
			if c.Variant.Value == "local" {
				f.remember(f.locals, a)
			}
			f.assign(a)
		}
	case *syntax.TimeClause:
		return f.stmt(c.Stmt)
	case *syntax.CoprocClause:
		f.subshell().stmt(c.Stmt)
	case *syntax.TestClause:
		return f.test(c.X)
	default:
		f.substitutions(c)
	}
	return maybe
}

// substitutions follows the commands inside arithmetic.
func (f frame) substitutions(n syntax.Node) {
	shielded(func() {
		syntax.Walk(n, func(n syntax.Node) bool {
			f.spend(0, 64)
			s, ok := n.(*syntax.CmdSubst)
			if ok {
				f.subshell().block(s.Stmts)
			}
			return !ok
		})
	})
}

func (f frame) simple(c *syntax.CallExpr) status {
	args := f.fields(c.Args...)
	var saved map[string]expand.Variable
	if len(args) > 0 && len(c.Assigns) > 0 {
		saved = map[string]expand.Variable{}
		defer f.restore(saved)
	}
	for _, a := range c.Assigns {
		f.remember(saved, a)
		f.assign(a)
	}
	if len(args) == 0 {
		return maybe
	}
	if text, ok := f.aliases[args[0]]; ok {
		f = f.subshell()
		delete(f.aliases, args[0])
		f.params = args[1:]
		return f.script(text + ` "$@"`)
	}
	body := f.funcs[args[0]]
	if body == nil {
		return f.run(args)
	}
	if f.active[body] { // one pass through a recursive function shows what it does
		return maybe
	}
	params, locals := f.params, f.locals
	f.active[body], f.params, f.locals, f.unsure = true, args[1:], map[string]expand.Variable{}, false
	f.stmt(body)
	f.restore(f.locals)
	f.active[body], f.params, f.locals, f.leaving = false, params, locals, ""
	return maybe
}

func (f frame) binary(c *syntax.BinaryCmd) status {
	if c.Op != syntax.AndStmt && c.Op != syntax.OrStmt {
		left, right := f.subshell(), f.subshell()
		left.out = &stream{}
		left.stmt(c.X)
		right.in = left.out
		right.stmt(c.Y)
		return maybe
	}
	first := f.stmt(c.X)
	if f.leaving != "" || first == statusOf(c.Op == syntax.OrStmt) {
		return first
	}
	f.unsure = f.unsure || first == maybe
	if c.Op == syntax.AndStmt {
		return min(first, f.stmt(c.Y))
	}
	if first == maybe {
		f = f.subshell() // what follows is written for the case that all went well
	}
	return max(first, f.stmt(c.Y))
}

func (f frame) branch(c *syntax.IfClause) {
	f = f.deeper(1)
	taken := yes
	if len(c.Cond) > 0 {
		taken = f.block(c.Cond)
	}
	other := f
	if taken == maybe {
		f.unsure = true
		other = f.subshell()
	}
	if taken != no {
		f.block(c.Then)
	}
	if taken != yes && c.Else != nil {
		other.branch(c.Else)
	}
}

func (f frame) choose(c *syntax.CaseClause) {
	word, through := f.expanded(expand.Literal, c.Word), false
	for _, item := range c.Items {
		taken := statusOf(through)
		for _, p := range item.Patterns {
			taken = max(taken, f.matches(word, p))
		}
		switch taken {
		case maybe:
			f.unsure = true
			f.subshell().block(item.Stmts)
		case yes:
			if f.block(item.Stmts); item.Op == syntax.Break {
				return
			}
			through = item.Op == syntax.Fallthrough
		}
	}
}

func (f frame) forLoop(c *syntax.ForClause) {
	each, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		f.substitutions(c.Loop)
		f.round(c.Do)
		return
	}
	items := f.params
	if each.InPos.IsValid() {
		items = f.fields(each.Items...)
	}
	for _, item := range f.sample(items) {
		f.vars[each.Name.Value] = scalar(item)
		if !f.round(c.Do) {
			return
		}
	}
}

// whileLoop goes round once, or once for each line that its condition reads.
func (f frame) whileLoop(c *syntax.WhileClause) {
	var reads bool
	for _, s := range c.Cond {
		for s != nil {
			call, _ := s.Cmd.(*syntax.CallExpr)
			reads = reads || call != nil && len(call.Args) > 0 && call.Args[0].Lit() == "read"
			list, ok := s.Cmd.(*syntax.BinaryCmd)
			if s = nil; ok {
				s = list.X
			}
		}
	}
	if !reads {
		f.block(c.Cond)
		f.round(c.Do)
		return
	}
	for _, line := range f.sample(lines(f.text(f.in))) {
		f.in = textStream(line)
		if f.block(c.Cond); !f.round(c.Do) {
			return
		}
	}
}

// round follows a loop's body, and reports whether the loop goes on.
func (f frame) round(body []*syntax.Stmt) bool {
	f.loops, f.unsure = f.loops+1, false
	f.deeper(1).block(body)
	left := f.leaving
	f.leaving = ""
	return left == "" || left == "continue"
}

// sample thins a long list to its first items and those that name a notable
// file, so that a loop over a whole repository stays within the limits.
func (f frame) sample(items []string) []string {
	keep := max(8, 256>>(3*f.loops))
	if len(items) <= keep {
		return items
	}
	picked := slices.Clone(items[:keep])
	for _, item := range items[keep:] {
		f.spend(0, 256+len(item))
		if path := f.abs(item); filepath.IsAbs(path) && len(picked) < 4*keep && len(f.Notable(f.Files.Resolve(path, true).Real)) > 0 {
			picked = append(picked, item)
		}
	}
	return picked
}
