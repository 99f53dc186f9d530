package shell

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script follows source in the current shell.
func (f frame) script(source string) {
	require(len(source) <= maxScript, errLong)
	require(countAny(source, "([{!?")+strings.Count(source, "if") <= maxOpeners, errOpeners)
	f = f.deeper(20)
	source = strings.ReplaceAll(strings.TrimPrefix(source, "\uFEFF"), "\x00", "")
	stmts, err := f.parse(source)
	require(err == nil || len(source) <= maxUnparsed, errUnparsed)
	// bash lets the end of the script close a here-document.
	var failure syntax.ParseError
	if errors.As(err, &failure) && strings.HasPrefix(failure.Text, "unclosed here-document ") {
		stmts, err = f.parse(source + "\n" + strings.Trim(strings.SplitN(failure.Text, " ", 3)[2], "`'\"") + "\n")
	}
	if err != nil {
		stmts, err = f.parse(source, syntax.Variant(syntax.LangZsh))
	}
	f.block(stmts)
	if err != nil { // a shell runs what comes before the error, and may understand more than we do
		for line := range strings.Lines(source) {
			stmts, _ = f.parse(line, syntax.RecoverErrors(4))
			f.block(stmts)
		}
	}
}

func (f frame) parse(source string, options ...syntax.ParserOption) (stmts []*syntax.Stmt, err error) {
	f.spend(4, 64*len(source))
	err = errors.New("the parser failed")
	shielded(func() {
		file, failure := syntax.NewParser(options...).Parse(strings.NewReader(source), "")
		if failure == nil {
			f.prepare(file)
			stmts = file.Stmts
		}
		err = failure
	})
	return stmts, err
}

// prepare bounds a script's depth and what its words can cost the expander, and notes its defaults.
func (f frame) prepare(file *syntax.File) {
	depth := 0
	syntax.Walk(file, func(n syntax.Node) bool {
		switch n := n.(type) {
		case nil:
			depth--
			return true
		case *syntax.Word:
			braces, wildcards := 0, 0
			for _, part := range n.Parts {
				// Only a here-document has a newline in a bare word, and its braces are plain.
				if lit, ok := part.(*syntax.Lit); ok && !strings.Contains(lit.Value, "\n") {
					braces += countAny(lit.Value, "{")
					wildcards += countAny(lit.Value, "*?[")
				}
			}
			require(braces <= 256 && wildcards <= maxPattern, errWord)
		case *syntax.ParamExp:
			f.prepareParameter(n)
		}
		depth++
		require(depth <= 2*maxDepth, errDeep)
		return true
	})
}

func (f frame) prepareParameter(p *syntax.ParamExp) {
	var pattern *syntax.Word
	switch {
	case p.Repl != nil:
		pattern = p.Repl.Orig
		// ${x//?/$x} would square a value's length in one step.
		p.Repl.All = p.Repl.All && (p.Repl.With == nil || isPlain(p.Repl.With, 4))
	case p.Exp == nil || p.Param == nil:
	case p.Exp.Op >= syntax.AlternateUnset && p.Exp.Op <= syntax.AssignUnsetOrNull:
		f.defaulted[p.Param.Value] = true
	default:
		pattern = p.Exp.Word
	}
	if pattern != nil && !isPlain(pattern, 32) { // matching costs the product of two lengths
		*p = syntax.ParamExp{Param: &syntax.Lit{Value: Unknown}}
	}
}

func isPlain(w *syntax.Word, most int) bool { return w.Lit() != "" && len(w.Lit()) <= most }
