package shell

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A scope is the state of one shell process.
type scope struct {
	dir               string
	pushed            []string
	params            []string
	vars              map[string]expand.Variable
	funcs             map[string]*syntax.Stmt
	aliases           map[string]string
	locals            map[string]expand.Variable // what the running function's locals hide
	globStar, dotGlob bool
	leaving           string // continue, break or return, once one is certain
}

// subshell returns a frame whose changes of state are dropped.
func (f frame) subshell() frame {
	s := *f.scope
	f.spend(1, 128*(len(s.vars)+len(s.funcs)+len(s.aliases)))
	s.vars, s.funcs, s.aliases = maps.Clone(s.vars), maps.Clone(s.funcs), maps.Clone(s.aliases)
	s.pushed, s.locals = slices.Clip(s.pushed), nil
	f.scope = &s
	return f
}

// inside returns a subshell in another folder.
func (f frame) inside(dir string) frame {
	if dir == "" {
		return f
	}
	f = f.subshell()
	if f.dir = f.abs(dir); filepath.IsAbs(f.dir) {
		f.dir = f.Files.Resolve(f.dir, true).Real
	}
	return f
}

func scalar(text string) expand.Variable {
	if len(text) > maxValue {
		text = unknown
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: text}
}

func array(items []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: items}
}

// environ shows a frame's variables to the expander.
type environ struct{ frame }

func (e environ) Get(name string) expand.Variable {
	v := e.variable(name)
	size := 32 + len(v.Str)
	for _, item := range v.List {
		size += 16 + len(item)
	}
	e.spend(0, 4*size)
	return v
}

func (e environ) Each(func(string, expand.Variable) bool) {}

func (e environ) Set(name string, v expand.Variable) error {
	e.vars[name] = v
	return nil
}

func (f frame) variable(name string) expand.Variable {
	switch name {
	case "PWD":
		return scalar(f.dir)
	case "@", "*":
		return array(append([]string{}, f.params...))
	case "#":
		return scalar(strconv.Itoa(len(f.params)))
	case "HOME +":
		return scalar(f.dir)
	case "HOME -":
		name = "OLDPWD"
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 {
		if n > len(f.params) {
			return expand.Variable{}
		}
		return scalar(f.params[n-1])
	}
	if v, ok := f.vars[name]; ok {
		return v
	}
	if name == "IFS" || strings.HasPrefix(name, "HOME ") {
		return expand.Variable{}
	}
	if v := f.Env.Get(name); v.IsSet() || f.optional[name] {
		return v
	}
	return scalar(unknown) // an agent's shell may keep variables from earlier calls
}

func (f frame) expander() *expand.Config {
	return &expand.Config{
		Env: environ{f}, GlobStar: f.globStar, DotGlob: f.dotGlob, ExtGlob: true,
		ReadDir2: func(dir string) ([]fs.DirEntry, error) {
			f.spend(0, 256+len(dir))
			return f.Files.ReadDir(dir)
		},
		CmdSubst: func(w io.Writer, s *syntax.CmdSubst) error {
			sub := f.subshell()
			sub.out = &stream{}
			sub.block(s.Stmts)
			text := scalar(f.text(sub.out)).Str
			f.spend(0, 4*len(text))
			_, err := io.WriteString(w, text)
			return err
		},
		ProcSubst: func(s *syntax.ProcSubst) (string, error) {
			sub := f.subshell()
			sub.out = &stream{}
			sub.block(s.Stmts)
			path := "/" + unknown + strconv.Itoa(f.steps)
			f.Files.MakeFile(path, func() string { return f.text(sub.out) })
			return path, nil
		},
	}
}

// fields expands words to arguments. What can't be expanded is unknown.
func (f frame) fields(words ...*syntax.Word) []string {
	var all []string
	for _, word := range words {
		complete := false
		shielded(func() {
			for field, err := range expand.FieldsSeq(f.expander(), word) {
				if err != nil {
					return
				}
				f.spend(0, 64+len(field))
				all = append(all, field)
			}
			complete = true
		})
		if !complete {
			all = append(all, unknown)
		}
	}
	return all
}

// expanded expands a word to one text, in one of the expander's ways.
func (f frame) expanded(how func(*expand.Config, *syntax.Word) (string, error), word *syntax.Word) string {
	text := unknown
	shielded(func() {
		if s, err := how(f.expander(), word); err == nil {
			text = s
		}
	})
	f.spend(0, len(text))
	return text
}

func (f frame) assign(a *syntax.Assign) {
	if a.Name == nil || a.Naked {
		return
	}
	name := a.Name.Value
	old, isSet := f.vars[name]
	f.spend(0, len(old.Str)+16*len(old.List))
	switch {
	case a.Array != nil:
		var items []string
		if a.Append {
			items = slices.Clone(old.List)
		}
		for _, e := range a.Array.Elems {
			if e.Value != nil {
				items = append(items, f.fields(e.Value)...)
			}
		}
		f.vars[name] = array(items)
	case a.Index != nil:
		items, value := slices.Clone(old.List), f.expanded(expand.Literal, a.Value)
		i := len(items)
		if w, ok := a.Index.(*syntax.Word); ok {
			if n, err := strconv.Atoi(w.Lit()); err == nil && n >= 0 {
				i = min(i, n)
			}
		}
		f.vars[name] = array(slices.Replace(items, i, min(i+1, len(items)), value))
	case a.Append && isSet:
		f.vars[name] = scalar(old.String() + f.expanded(expand.Literal, a.Value))
	default:
		f.vars[name] = scalar(f.expanded(expand.Literal, a.Value))
	}
}

// remember notes a variable's value in saved, for restore.
func (f frame) remember(saved map[string]expand.Variable, a *syntax.Assign) {
	if saved == nil || a.Name == nil {
		return
	}
	if _, ok := saved[a.Name.Value]; !ok {
		saved[a.Name.Value] = f.variable(a.Name.Value)
	}
}

func (f frame) restore(saved map[string]expand.Variable) { maps.Copy(f.vars, saved) }
