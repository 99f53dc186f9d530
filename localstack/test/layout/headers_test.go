package layout

import (
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

// hiddenWrites finds each if or switch whose header does something that it doesn't go on to test.
func hiddenWrites(s source) (found []string) {
	for node := range ast.Preorder(s.File) {
		var init ast.Stmt
		var tested []ast.Node
		switch node := node.(type) {
		case *ast.IfStmt:
			init, tested = node.Init, []ast.Node{node.Cond}
		case *ast.TypeSwitchStmt:
			init, tested = node.Init, []ast.Node{node.Assign}
		case *ast.SwitchStmt:
			init, tested = node.Init, switchedOn(node)
		}
		if init != nil && !feeds(init, tested) {
			found = append(found, s.at(init)+": this header hides a write; give that statement its own line")
		}
	}
	return found
}

func switchedOn(s *ast.SwitchStmt) (tested []ast.Node) {
	if s.Tag != nil {
		return []ast.Node{s.Tag}
	}
	for _, clause := range s.Body.List {
		for _, condition := range clause.(*ast.CaseClause).List {
			tested = append(tested, condition)
		}
	}
	return tested
}

// feeds reports whether a statement only declares, or assigns something that one of the tests reads.
func feeds(init ast.Stmt, tested []ast.Node) bool {
	assign, ok := init.(*ast.AssignStmt)
	if !ok || assign.Tok != token.ASSIGN {
		return ok && assign.Tok == token.DEFINE
	}
	isAssigned := func(read ast.Expr) bool {
		return slices.ContainsFunc(assign.Lhs, func(target ast.Expr) bool { return types.ExprString(target) == types.ExprString(read) })
	}
	for _, test := range tested {
		for node := range ast.Preorder(test) {
			if read, ok := node.(ast.Expr); ok && isAssigned(read) {
				return true
			}
		}
	}
	return false
}

func TestNoHeaderHidesAWrite(t *testing.T) {
	for _, s := range sources(t, os.DirFS(root)) {
		for _, problem := range hiddenWrites(s) {
			t.Error(problem)
		}
	}
}

func TestWhichHeadersHideAWrite(t *testing.T) {
	for statement, want := range map[string]int{
		"if g.top = f(); r != nil {}":               1,
		"if g.top = f(); g.dir != nil {}":           1,
		"if n++; n > 3 {}":                          1,
		"if n += 2; n > 3 {}":                       1,
		"if done(); err != nil {}":                  1,
		"if c <- 1; err != nil {}":                  1,
		"if _ = f(); err != nil {}":                 1,
		"if a {} else if n = 0; b {}":               1,
		"switch n = f(); kind {}":                   1,
		"switch n = f(); { case a: g(n) }":          1,
		"switch done(); v.(type) {}":                1,
		"go func() { if done(); a {} }()":           1,
		"if err := f(); err != nil {}":              0,
		"if x, ok := m[k]; ok {}":                   0,
		"if g.top, err = f(); err != nil {}":        0,
		"if g.top = f(); g.top == nil {}":           0,
		"switch n := f(); n {}":                     0,
		"switch n, err = f(); { case err != nil: }": 0,
		"switch v := f(); v.(type) {}":              0,
		"for i = 0; ready(); i++ {}":                0,
	} {
		tree := fstest.MapFS{"a.go": {Data: []byte("package a\nfunc _() {\n" + statement + "\n}")}}
		if found := hiddenWrites(sources(t, tree)[0]); len(found) != want {
			t.Errorf("%s: got %q, want %d", statement, found, want)
		}
	}
}
