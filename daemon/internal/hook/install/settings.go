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
	Matcher string          `json:"matcher"`
	Hooks   []agent.Handler `json:"hooks"`
}

// groups returns the file's text and its hooks for the event that we use.
func (p *Plan) groups() (text []byte, groups []group, err error) {
	var file struct {
		Hooks map[string]jsontext.Value `json:"hooks"`
	}
	text, err = p.site.Settings.Read(p.File, &file)
	event := p.site.Hook.Event
	if err != nil || file.Hooks[event] == nil {
		return text, nil, err
	}
	if err := json.Unmarshal(file.Hooks[event], &groups); err != nil {
		return nil, nil, agent.Unparsed(p.File, fmt.Errorf("hooks.%s: %w", event, err))
	}
	return text, groups, nil
}

// ours reports whether h calls countersign's hook, from wherever that was installed.
func (p *Plan) ours(h agent.Handler) bool {
	program, ok := strings.CutSuffix(strings.TrimSuffix(h.Command, " || exit 2"), " hook "+p.Agent)
	return h.Command == p.site.Handler.Command || ok && strings.Contains(program[strings.LastIndex(program, "/")+1:], agent.HookName)
}

// place returns the indexes that the hook has, or will have, in groups: it must see every tool.
func (p *Plan) place(groups []group) (i, j int) {
	for i, g := range groups {
		if j := slices.IndexFunc(g.Hooks, p.ours); j >= 0 && g.Matcher == p.site.Hook.Matcher {
			return i, j
		}
	}
	return len(groups), 0
}

// settings brings each of our hooks in the file up to date, and adds one if none sees every tool.
// It tells the site where that one is.
func (p *Plan) settings() (edit, error) {
	text, groups, err := p.groups()
	if err != nil {
		return edit{}, err
	}
	e, want := edit{p.File, text, text}, p.site.Handler
	for i, g := range groups {
		for j, h := range g.Hooks {
			if err == nil && p.ours(h) && h != want {
				e.after, err = jsonedit.Set(e.after, []string{"hooks", p.site.Hook.Event, strconv.Itoa(i), "hooks", strconv.Itoa(j)}, want)
			}
		}
	}
	p.site.Group, p.site.Index = p.place(groups)
	if err == nil && p.site.Group == len(groups) {
		e.after, err = jsonedit.Append(e.after, []string{"hooks", p.site.Hook.Event}, group{p.site.Hook.Matcher, []agent.Handler{want}})
	}
	if err != nil {
		return edit{}, agent.Unparsed(p.File, err)
	}
	return e, nil
}
