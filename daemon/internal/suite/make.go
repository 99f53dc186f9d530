package suite

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

var (
	makeAssignment = lazily(`^(?:(?:export|override)\s+)*([\w.-]+)\s*(=|:{1,3}=|\?=|\+=|!=)\s*(.*)$`)
	makeInclude    = lazily(`^[-s]?include\s+(.*)$`)
	makeCondition  = lazily(`^(ifn?eq|ifn?def|else|endif)\b`)
	continuation   = lazily(`[ \t]*\\\n\s*`)
)

// A makefile is the rules and variables of one run of make. Both branches of a conditional are read.
type makefile struct {
	*reach
	scope *scope
	vars  map[string]string
	// given are the variables of the command line, which win.
	given     map[string]bool
	expanding map[string]bool
	included  map[string]bool
	rules     []*rule
	phony     map[string]bool
	done      map[string]bool
}

type rule struct{ targets, prerequisites, recipe []string }

func (r *reach) make(s *scope, args []string) {
	dir, args := option(args, "-C", "--directory")
	file, args := option(args, "-f", "--file", "--makefile")
	r.enter(s, dir)
	if !r.first(append([]string{"make", s.dir, file}, args...)...) {
		return
	}
	m := &makefile{
		reach: r, scope: &scope{dir: s.dir, vars: s.vars, depth: s.depth},
		vars:  map[string]string{"MAKE": "make", "CURDIR": path.Join(top, s.dir), "PWD": path.Join(top, s.dir), "SHELL": "sh", "CC": "cc"},
		given: map[string]bool{}, expanding: map[string]bool{}, included: map[string]bool{}, done: map[string]bool{},
		phony: map[string]bool{},
	}
	var goals []string
	for _, word := range operands(args) {
		if name, value, isVariable := strings.Cut(word, "="); isVariable {
			m.vars[name], m.given[name] = value, true
		} else if !wrapperOption().MatchString(word) {
			goals = append(goals, word)
		}
	}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if file == "" && r.tree.has(path.Join(s.dir, name)) {
			file = name
		}
	}
	m.include(file)
	if len(goals) == 0 {
		goals = strings.Fields(m.expand("$(.DEFAULT_GOAL)"))
	}
	for _, variable := range []string{"PATH", "PYTHONPATH"} {
		r.set(m.scope, variable, m.expand("$("+variable+")"))
	}
	for _, goal := range goals {
		m.build(goal, 0)
	}
}

func (m *makefile) include(word string) {
	name, ok := m.locate(m.scope, word)
	// A compiler writes the .d files.
	if !ok || path.Ext(name) == ".d" || m.included[name] {
		return
	}
	m.included[name] = true
	target := m.add(name)
	if isGlob(name) {
		for _, each := range m.tree.glob(name) {
			m.include(path.Join(top, each))
		}
	} else if target != "" {
		m.vars["MAKEFILE_LIST"] += " " + word
		m.read(m.tree.text(target))
	}
}

func (m *makefile) read(text string) {
	var current *rule
	defining := ""
	for line := range strings.SplitSeq(continuation().ReplaceAllString(text, " "), "\n") {
		bare, _, _ := strings.Cut(line, "#")
		bare = strings.TrimSpace(bare)
		assigned, included := makeAssignment().FindStringSubmatch(bare), makeInclude().FindStringSubmatch(bare)
		switch {
		case bare == "endef":
			defining = ""
		case defining != "":
			m.vars[defining] += line + "\n"
		case strings.HasPrefix(line, "\t") && current != nil:
			current.recipe = append(current.recipe, line)
		case bare == "" || makeCondition().MatchString(bare):
		case strings.HasPrefix(bare, "define "):
			defining = strings.Fields(bare)[1]
		case assigned != nil:
			m.assign(assigned[1], assigned[2], assigned[3])
		case included != nil:
			for _, word := range strings.Fields(m.expand(included[1])) {
				m.include(word)
			}
		default:
			current = m.rule(bare)
		}
	}
}

func (m *makefile) assign(name, operator, value string) {
	switch {
	case m.given[name], operator == "?=" && m.vars[name] != "":
	case operator == "+=":
		m.vars[name] += " " + value
	case operator == "!=":
		m.vars[name] = "$(shell " + value + ")"
	case operator[0] == ':':
		m.vars[name] = strings.ReplaceAll(m.expand(value), "$", "$$")
	default:
		m.vars[name] = value
	}
}

func (m *makefile) rule(line string) *rule {
	head, recipe, _ := strings.Cut(line, ";")
	targets, prerequisites, found := strings.Cut(m.expand(head), ":")
	if !found {
		return nil
	}
	r := &rule{strings.Fields(targets), strings.Fields(strings.NewReplacer(":", " ", "|", " ").Replace(prerequisites)), []string{recipe}}
	m.rules = append(m.rules, r)
	if slices.Contains(r.targets, ".PHONY") {
		for _, name := range r.prerequisites {
			m.phony[name] = true
		}
	}
	if m.vars[".DEFAULT_GOAL"] == "" && len(r.targets) > 0 && r.targets[0][0] != '.' && !strings.Contains(r.targets[0], "%") {
		m.vars[".DEFAULT_GOAL"] = r.targets[0]
	}
	return r
}

// build follows the recipes that a goal needs. patterns counts the pattern rules on the way, which could go on for ever.
func (m *makefile) build(goal string, patterns int) {
	if m.done[goal] || patterns > 2 || !m.step(m.scope.depth) {
		return
	}
	m.done[goal] = true
	for _, r := range m.rules {
		for _, target := range r.targets {
			middle, ok := matchStem(target, goal)
			if !ok {
				continue
			}
			s := m.scope.subshell()
			var needs []string
			for _, each := range r.prerequisites {
				need := strings.Replace(each, "%", middle, 1)
				m.build(need, patterns+strings.Count(target, "%"))
				needs, s.inputs = append(needs, need), append(s.inputs, path.Join(s.dir, need))
			}
			m.vars["@"], m.vars["*"], m.vars["^"], m.vars["<"] = goal, middle, strings.Join(needs, " "), cmp.Or(needs...)
			recipe := m.expand(strings.Join(r.recipe, "\n"))
			if strings.TrimSpace(recipe) != "" && !m.phony[goal] {
				m.targets[path.Join(s.dir, goal)] = true
			}
			s.asserts = assertion().MatchString(recipe)
			for line := range strings.SplitSeq(recipe, "\n") {
				m.inline(s, strings.TrimLeft(line, "@+- \t"))
			}
		}
	}
}

// matchStem matches a word with a pattern that may have one %, and returns what that stands for.
func matchStem(pattern, word string) (string, bool) {
	before, after, found := strings.Cut(pattern, "%")
	if !found {
		return "", pattern == word
	}
	rest, starts := strings.CutPrefix(word, before)
	middle, ends := strings.CutSuffix(rest, after)
	return middle, starts && ends
}

func (m *makefile) expand(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || after == "" || out.Len() > maxParsed || !m.step(0) {
			return out.String()
		}
		end := closing(after)
		switch {
		case after[0] == '$':
			out.WriteByte('$')
		case end == 0:
			out.WriteString(m.reference(after[:1]))
		default:
			out.WriteString(m.reference(after[1:end]))
		}
		text = after[end+1:]
	}
}

// closing returns the index of the bracket that closes the one at the start of text, or 0.
func closing(text string) int {
	closer, depth := map[byte]byte{'(': ')', '{': '}'}[text[0]], 0
	for i := 0; closer != 0 && i < len(text); i++ {
		switch text[i] {
		case text[0]:
			depth++
		case closer:
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return 0
}

// reference returns the value of a variable or a function. A wildcard stays one, so that it takes in new files.
func (m *makefile) reference(text string) string {
	function, rest, isCall := strings.Cut(text, " ")
	if !isCall {
		name, substitution, _ := strings.Cut(m.expand(text), ":")
		if m.expanding[name] {
			return ""
		}
		m.expanding[name] = true
		value := m.expand(m.vars[name])
		delete(m.expanding, name)
		if from, to, found := strings.Cut(substitution, "="); found {
			if !strings.Contains(from, "%") {
				from, to = "%"+from, "%"+to
			}
			return substitute(from, to, value)
		}
		return value
	}
	if function == "shell" {
		s := m.scope.subshell()
		s.captured, s.vars[printed] = true, ""
		m.shell(s, m.expand(rest))
		return s.vars[printed]
	}
	if parts := strings.SplitN(rest, ",", 3); function == "foreach" && len(parts) == 3 {
		var values []string
		for _, word := range strings.Fields(m.expand(parts[1])) {
			m.vars[strings.TrimSpace(parts[0])] = word
			values = append(values, m.expand(parts[2]))
		}
		return strings.Join(values, " ")
	}
	args := strings.Split(m.expand(rest), ",")
	last := args[len(args)-1]
	switch {
	case function == "call":
		for i, arg := range args[1:min(len(args), 10)] {
			m.vars[string(rune('1'+i))] = arg
		}
		return m.reference(strings.Join(strings.Fields(args[0]), ""))
	case function == "patsubst" && len(args) == 3:
		return substitute(args[0], args[1], last)
	case function == "addprefix":
		return substitute("%", args[0]+"%", last)
	case function == "dir":
		return path.Dir(strings.TrimSpace(last)) + "/"
	case slices.Contains([]string{"info", "warning", "error", "eval"}, function):
		return ""
	}
	return last
}

func substitute(from, to, list string) string {
	words := strings.Fields(list)
	for i, word := range words {
		if middle, ok := matchStem(from, word); ok {
			words[i] = strings.Replace(to, "%", middle, 1)
		}
	}
	return strings.Join(words, " ")
}
