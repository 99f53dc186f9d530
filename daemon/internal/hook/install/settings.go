package install

import (
	"slices"
	"strconv"
	"strings"
)

// A group is one entry in an agent's list of hooks for an event.
type group struct {
	Matcher string    `json:"matcher"`
	Hooks   []handler `json:"hooks"`
}

type handler struct {
	Type      string  `json:"type"`
	Name      string  `json:"name,omitzero"`
	Command   string  `json:"command"`
	Timeout   float64 `json:"timeout"`
	OnFailure string  `json:"onFailure,omitzero"`
	// Either would keep our hook from refusing some calls.
	Async bool   `json:"async,omitzero"`
	If    string `json:"if,omitzero"`
}

// groups returns the file's text and its hooks for the event that we use.
func (p *Plan) groups() ([]byte, []group, error) {
	var file struct {
		Hooks struct{ PreToolUse, BeforeTool []group } `json:"hooks"`
	}
	text, err := p.agent.readJSON(p.File, &file)
	return text, map[string][]group{"PreToolUse": file.Hooks.PreToolUse, "BeforeTool": file.Hooks.BeforeTool}[p.agent.event], err
}

// ours reports whether h calls countersign's hook, from wherever that was installed.
func (p *Plan) ours(h handler) bool {
	program, ok := strings.CutSuffix(strings.TrimSuffix(h.Command, " || exit 2"), " hook "+p.Agent)
	return h.Command == p.agent.handler.Command || ok && strings.Contains(program[strings.LastIndex(program, "/")+1:], hookName)
}

// place returns the indexes that the hook has, or will have, in groups: it must see every tool.
func (p *Plan) place(groups []group) (i, j int) {
	for i, g := range groups {
		if j := slices.IndexFunc(g.Hooks, p.ours); j >= 0 && g.Matcher == p.agent.matcher {
			return i, j
		}
	}
	return len(groups), 0
}

// settings brings each of our hooks in the file up to date, and adds one if none sees every tool.
func (p *Plan) settings() (edit, error) {
	text, groups, err := p.groups()
	if err != nil {
		return edit{}, err
	}
	e, want := edit{p.File, text, text}, p.agent.handler
	for i, g := range groups {
		for j, h := range g.Hooks {
			if err == nil && p.ours(h) && h != want {
				e.after, err = replaceJSON(e.after, []string{"hooks", p.agent.event, strconv.Itoa(i), "hooks", strconv.Itoa(j)}, want)
			}
		}
	}
	if i, _ := p.place(groups); err == nil && i == len(groups) {
		e.after, err = appendJSON(e.after, []string{"hooks", p.agent.event}, group{p.agent.matcher, []handler{want}})
	}
	if err != nil {
		return edit{}, unparsed(p.File, err)
	}
	return e, nil
}
