package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// script follows source in the current shell.
func (f frame) script(source string) status {
	if len(source) > maxScript {
		panic(errLong)
	}
	f = f.deeper(20)
	source = strings.ReplaceAll(strings.TrimPrefix(source, "\uFEFF"), "\x00", "")
	stmts, err := f.parse(source)
	// bash lets the end of the script close a here-document.
	if _, stop, ok := strings.Cut(errorText(err), "unclosed here-document "); ok {
		stmts, err = f.parse(source + "\n" + strings.Trim(stop, "`'\"") + "\n")
	}
	if err == nil {
		return f.block(stmts)
	}
	if stmts, err := f.parse(source, syntax.Variant(syntax.LangZsh)); err == nil {
		return f.block(stmts)
	}
	// A shell runs what comes before the error, and may understand more than we do.
	f.block(stmts)
	if len(stmts) > 0 {
		source = source[min(len(source), int(stmts[len(stmts)-1].End().Offset())):]
	}
	for piece := range strings.FieldsFuncSeq(source, func(r rune) bool { return strings.ContainsRune("\n;&|()", r) }) {
		piece = strings.TrimSpace(piece)
		if first, rest, _ := strings.Cut(piece, " "); wordlist.Has("if then else elif while until do {", first) {
			piece = rest
		}
		stmts, _ := f.parse(piece, syntax.RecoverErrors(4))
		f.block(stmts)
	}
	return maybe
}

func errorText(err error) string {
	var parseErr syntax.ParseError
	errors.As(err, &parseErr)
	return parseErr.Text
}

// parse returns the statements before the first error.
func (f frame) parse(source string, options ...syntax.ParserOption) (stmts []*syntax.Stmt, err error) {
	f.spend(4, 4*len(source))
	err = errors.New("the parser failed")
	shielded(func() {
		var failure error
		for stmt, err := range syntax.NewParser(options...).StmtsSeq(newLeash(source)) {
			if failure == nil && err == nil {
				f.spend(1, 0)
				stmts = append(stmts, stmt)
			} else if failure == nil {
				failure = err
			}
		}
		err = failure
	})
	for _, stmt := range stmts {
		shielded(func() { f.survey(stmt) })
	}
	return stmts, err
}

// shielded runs a step of the parser or the expander, which panic on some odd input.
func shielded(step func()) {
	defer func() {
		if r, ok := recover().(halt); ok {
			panic(r)
		}
	}()
	step()
}

// survey bounds a statement's depth, and prepares its expansions.
func (f frame) survey(stmt *syntax.Stmt) {
	depth := 0
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if n == nil {
			depth--
			return true
		}
		f.spend(0, 64)
		if depth++; depth > 2*maxDepth {
			panic(errDeep)
		}
		switch n := n.(type) {
		case *syntax.Word:
			tame(n)
		case *syntax.ParamExp:
			if n.Exp != nil && n.Param != nil && n.Exp.Op >= syntax.AlternateUnset && n.Exp.Op <= syntax.AssignUnsetOrNull {
				f.optional[n.Param.Value] = true
			}
			// ${x//?/$x} would square a value's length in one step.
			if r := n.Repl; r != nil && r.With != nil && (r.With.Lit() == "" || len(r.With.Lit()) > 32) {
				r.All = false
			}
		}
		return true
	})
}

// tame stops at a word with so many wildcards or braces that expanding it would be slow.
func tame(w *syntax.Word) {
	braces, wildcards := 0, 0
	for _, part := range w.Parts {
		// Only a here-document has a newline in a bare word, and its braces are plain.
		if lit, ok := part.(*syntax.Lit); ok && !strings.Contains(lit.Value, "\n") {
			braces += strings.Count(lit.Value, "{")
			wildcards += strings.Count(lit.Value, "*") + strings.Count(lit.Value, "?") + strings.Count(lit.Value, "[")
			if wildcards > 4096 || braces > 256 {
				panic(errGlob)
			}
		}
	}
}
