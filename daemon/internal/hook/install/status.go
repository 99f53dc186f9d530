package install

import (
	"slices"

	"github.com/countersign/countersign/daemon/internal/agent"
)

// A Status is how far a settings file has the hooks.
type Status struct {
	// Current is set if they are as [Plan.Apply] would leave them. Todo is then what a person has yet to do.
	Current bool
	Todo    []string
	// Judges is set if some version of ours comes before each tool, and Records if there is one for each other event.
	Judges, Records bool
}

// Status writes nothing.
func (p *Plan) Status() (s Status, err error) {
	settings, err := p.settings()
	if err != nil {
		return s, err
	}
	_, lists, err := p.lists()
	if err != nil {
		return s, err
	}
	lacks := func(e agent.Entry) bool { return e.Group == len(lists[e.Event]) }
	s = Status{Current: !settings.changed(), Judges: !lacks(p.site.Entries[0]), Records: !slices.ContainsFunc(p.site.Entries[1:], lacks)}
	if s.Current {
		s.Todo, err = p.site.Hook.Obstacles(p.site)
	}
	return s, err
}
