package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// redirect applies r to f, and may return a step for when the command has run.
func (f *frame) redirect(r *syntax.Redirect) (after func()) {
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		f.in = textStream(f.document(r))
		return nil
	case syntax.WordHdoc:
		f.in = textStream(f.expanded(expand.Literal, r.Word) + "\n")
		return nil
	case syntax.DplIn:
		return nil
	}
	for _, name := range f.fields(r.Word) {
		switch {
		case r.Op == syntax.RdrIn:
			f.affect(Read, name)
			f.in = &stream{parts: []func() string{f.Files.Content(f.abs(name))}}
		case r.Op == syntax.DplOut && strings.Trim(name, "0123456789-") == "":
			if r.N == nil {
				f.out = nil
			}
		default:
			f.affect(Write, name)
			if r.N != nil && r.N.Value != "1" || r.Op == syntax.RdrInOut {
				continue
			}
			a, path, out := f.analysis, f.abs(name), &stream{}
			if old := f.Files.Written(path); old != nil && strings.Contains(r.Op.String(), ">>") {
				out.parts = append(out.parts, old)
			}
			f.out, after = out, func() { a.Files.MakeFile(path, func() string { return a.text(out) }) }
		}
	}
	return after
}

func (f frame) document(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	text := r.Hdoc.Lit()
	if stop := r.Word.Lit(); stop != "" && !strings.Contains(stop, `\`) {
		text = f.expanded(expand.Document, r.Hdoc)
	}
	f.spend(0, len(text))
	if r.Op != syntax.DashHdoc {
		return text
	}
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(strings.TrimLeft(line, "\t"))
	}
	return b.String()
}
