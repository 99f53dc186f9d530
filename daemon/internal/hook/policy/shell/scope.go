package shell

import (
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A scope is the state of one shell process.
type scope struct {
	dir            string
	pushed, params []string
	vars           map[string]expand.Variable
}

// subshell returns a frame whose changes of state are dropped.
func (f frame) subshell() frame {
	f.spend(1, 128*len(f.vars))
	f.scope = &scope{f.dir, slices.Clip(f.pushed), f.params, maps.Clone(f.vars)}
	return f
}

// inside returns a subshell in another folder.
func (f frame) inside(dir string) frame {
	f = f.subshell()
	f.dir = f.resolve(dir).Real
	return f
}

func scalar(text string) expand.Variable {
	if len(text) > maxValue {
		text = Unknown
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: text}
}

func array(items []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, items...)}
}

// Get, Set and Each show a frame's variables to the expander.
func (f frame) Get(name string) expand.Variable {
	v, isSet := f.vars[name]
	switch n, _ := strconv.Atoi(name); {
	case name == "PWD":
		v = scalar(f.dir)
	case name == "@" || name == "*":
		v = array(f.params)
	case n > 0 && n <= len(f.params):
		v = scalar(f.params[n-1])
	case isSet || n > 0 || name == "IFS" || strings.HasPrefix(name, "HOME "):
	case f.Env.Get(name).IsSet() || f.defaulted[name]:
		v = f.Env.Get(name)
	default:
		v = scalar(Unknown) // an agent's shell may keep variables from earlier calls
	}
	f.spend(0, 4*(32+len(v.Str)+size(v.List)))
	return v
}

func (f frame) Set(name string, v expand.Variable) error {
	f.vars[name] = v
	return nil
}

func (f frame) Each(func(string, expand.Variable) bool) {}

func size(texts []string) (n int) {
	for _, text := range texts {
		n += 16 + len(text)
	}
	return n
}

func (f frame) expander() *expand.Config {
	output := func(stmts []*syntax.Stmt) *stream {
		sub := f.subshell()
		sub.out = &stream{}
		sub.block(stmts)
		return sub.out
	}
	return &expand.Config{
		Env: f, GlobStar: true, ExtGlob: true,
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			f.spendPath(dir)
			return f.Files.ReadDir(dir)
		},
		CmdSubst: func(w io.Writer, s *syntax.CmdSubst) error {
			_, err := io.WriteString(w, scalar(f.text(output(s.Stmts))).Str)
			return err
		},
		ProcSubst: func(s *syntax.ProcSubst) (string, error) {
			path := "/dev/fd/" + strconv.Itoa(f.steps)
			f.written[path] = output(s.Stmts)
			return path, nil
		},
	}
}

// fields expands words to arguments. What can't be expanded is unknown.
func (f frame) fields(words ...*syntax.Word) (all []string) {
	for _, word := range words {
		rest := []string{Unknown}
		shielded(func() {
			for field, err := range expand.FieldsSeq(f.expander(), word) {
				if err != nil {
					require(!strings.HasPrefix(err.Error(), "brace expansion"), errWord)
					return
				}
				f.spend(0, 128+len(field))
				all = append(all, field)
			}
			rest = nil
		})
		all = append(all, rest...)
	}
	return all
}

// glob expands a pattern that a program, not the shell, would expand.
func (f frame) glob(pattern string) []string {
	if len(pattern) > 256 {
		return []string{pattern}
	}
	return f.fields(&syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: pattern}}})
}

// expanded expands a word to one text, in one of the expander's ways.
func (f frame) expanded(how func(*expand.Config, *syntax.Word) (string, error), word *syntax.Word) string {
	text := Unknown
	shielded(func() {
		if s, err := how(f.expander(), word); err == nil {
			text = s
		}
	})
	f.spend(0, len(text))
	return text
}

func (f frame) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name == nil || a.Naked {
			continue
		}
		var old expand.Variable
		if a.Append || a.Index != nil {
			old = f.Get(a.Name.Value)
		}
		switch {
		case a.Array != nil:
			v := array(old.List)
			for _, e := range a.Array.Elems {
				v.List = append(v.List, f.fields(e.Value)...)
			}
			f.vars[a.Name.Value] = v
		case a.Index != nil:
			f.vars[a.Name.Value] = array(append(slices.Clip(old.List), f.expanded(expand.Literal, a.Value)))
		default:
			f.vars[a.Name.Value] = scalar(old.Str + f.expanded(expand.Literal, a.Value))
		}
	}
}
