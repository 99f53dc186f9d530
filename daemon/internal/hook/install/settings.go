package install

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/jsonedit"
)

// A group is one entry in an agent's list of hooks for an event.
type group struct {
	Matcher string          `json:"matcher,omitzero"`
	Hooks   []agent.Handler `json:"hooks"`
}

// lists returns the file's text and its hooks for each event that we use.
func (p *Plan) lists() (text []byte, lists map[string][]group, err error) {
	var file struct {
		Hooks map[string]jsontext.Value `json:"hooks"`
	}
	text, err = p.site.Settings.Read(p.File, &file)
	if err != nil {
		return nil, nil, err
	}
	lists = map[string][]group{}
	for _, e := range p.site.Entries {
		var groups []group
		if list := file.Hooks[e.Event]; list != nil {
			err = json.Unmarshal(list, &groups)
		}
		if err != nil {
			return nil, nil, agent.Unparsed(p.File, fmt.Errorf("hooks.%s: %w", e.Event, err))
		}
		lists[e.Event] = groups
	}
	return text, lists, nil
}

// ours reports whether h calls either of countersign's hooks, from wherever that was installed.
func (p *Plan) ours(h agent.Handler) bool {
	if slices.ContainsFunc(p.site.Entries, func(e agent.Entry) bool { return e.Handler.Command == h.Command }) {
		return true
	}
	line, forAgent := strings.CutSuffix(strings.TrimSuffix(strings.TrimSuffix(h.Command, judgeEnding), recordEnding), " "+p.Agent)
	program, isHook := strings.CutSuffix(strings.TrimSuffix(line, " record"), " hook")
	return forAgent && isHook && strings.Contains(program[strings.LastIndex(program, "/")+1:], agent.HookName)
}

// place returns the indexes that a hook has, or will have, in groups: it must see each occurrence of its event.
func (p *Plan) place(e agent.Entry, groups []group) (i, j int) {
	for i, g := range groups {
		if j := slices.IndexFunc(g.Hooks, p.ours); j >= 0 && g.Matcher == e.Matcher {
			return i, j
		}
	}
	return len(groups), 0
}

// settings puts each of our hooks in the file, and tells the site where they are.
func (p *Plan) settings() (edit, error) {
	text, lists, err := p.lists()
	if err != nil {
		return edit{}, err
	}
	after := text
	for i := range p.site.Entries {
		e := &p.site.Entries[i]
		e.Group, e.Index = p.place(*e, lists[e.Event])
		after, err = p.withEntry(after, *e, lists[e.Event])
		if err != nil {
			return edit{}, agent.Unparsed(p.File, err)
		}
	}
	return edit{p.File, text, after}, nil
}

// withEntry brings our hooks for an event up to date, and adds one if none has e's place.
func (p *Plan) withEntry(text []byte, e agent.Entry, groups []group) (_ []byte, err error) {
	for i, g := range groups {
		for j, h := range g.Hooks {
			if err == nil && p.ours(h) && h != e.Handler {
				text, err = jsonedit.Set(text, []string{"hooks", e.Event, strconv.Itoa(i), "hooks", strconv.Itoa(j)}, e.Handler)
			}
		}
	}
	if err != nil || e.Group < len(groups) {
		return text, err
	}
	return jsonedit.Append(text, []string{"hooks", e.Event}, group{e.Matcher, []agent.Handler{e.Handler}})
}
