package shell

import (
	"regexp"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

func (f frame) matches(text string, glob *syntax.Word) status {
	p := f.expanded(expand.Pattern, glob)
	if !known(text+p) || len(text)+len(p) > 4096 {
		return maybe
	}
	return statusOf(f.glob(p, 0)(text))
}

// glob compiles a pattern whose wildcards match slashes too. A bad one matches nothing.
func (f frame) glob(p string, mode pattern.Mode) func(string) bool {
	expr, err := pattern.Regexp(p[:min(len(p), 4096)], mode|pattern.EntireString|pattern.ExtendedOperators)
	if rx := f.regexp(expr); err == nil && rx != nil {
		return rx
	}
	return func(string) bool { return false }
}

// regexp compiles a regular expression, or returns nil.
func (f frame) regexp(expr string) func(string) bool {
	if len(expr) > 4096 {
		return nil
	}
	f.spend(1, 64*len(expr))
	rx, err := regexp.Compile(expr)
	if err != nil {
		return nil
	}
	return func(text string) bool {
		f.spend(0, len(text)*(1+len(expr)/64))
		return rx.MatchString(text)
	}
}

func (f frame) test(x syntax.TestExpr) status {
	switch x := x.(type) {
	case *syntax.Word:
		f.expanded(expand.Literal, x)
	case *syntax.ParenTest:
		return f.test(x.X)
	case *syntax.UnaryTest:
		if inner := f.test(x.X); x.Op == syntax.TsNot {
			return -inner
		}
	case *syntax.BinaryTest:
		left, leftOK := x.X.(*syntax.Word)
		right, rightOK := x.Y.(*syntax.Word)
		if op := x.Op.String(); leftOK && rightOK && wordlist.Has("= == !=", op) {
			return f.matches(f.expanded(expand.Literal, left), right) * statusOf(op != "!=")
		}
		switch a, b := f.test(x.X), f.test(x.Y); x.Op {
		case syntax.AndTest:
			return min(a, b)
		case syntax.OrTest:
			return max(a, b)
		}
	}
	return maybe
}
