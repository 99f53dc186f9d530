package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

// ForTests plans a second sandbox, for guards that run while the agent does. o are the options of s, which has
// been checked. Call it before the agent starts.
func (s *Sandbox) ForTests(o Options, notef func(format string, args ...any)) (*Sandbox, error) {
	o.Scratch, o.Notef = filepath.Join(o.Scratch, "tests"), notef
	o.Agent, o.AgentNeeds, o.Hook = nil, agent.Needs{}, ""
	if err := durable.MkdirAll(o.Scratch); err != nil {
		return nil, err
	}
	tests, err := New(o)
	if err != nil {
		return nil, err
	}
	tests.canLayer, tests.secrets = s.canLayer, s.secrets
	return tests, nil
}

// DropLayers frees the room of the steps so far, which must all have ended.
func (s *Sandbox) DropLayers() error { return durable.RemoveAll(s.layers) }

// Transcript finds on the host a file that the agent names, if that lies in one of its folders of history.
// The root is a mount of the agent's, so it can't have put a link in that place.
func (s *Sandbox) Transcript(path string) (t agent.Transcript, found bool) {
	path = filepath.Clean(path)
	for _, folder := range slices.Concat(s.agentNeeds.History, s.agentNeeds.Apart) {
		real := fspath.Real(folder)
		seen := path
		if name, inside := fspath.Rel(path, folder); inside {
			seen = filepath.Join(real, name)
		}
		if seen == real || !fspath.Inside(seen, real) {
			continue
		}
		for _, r := range slices.Concat(s.agents[Actor].rules, s.extra, s.work) {
			if r.Kind == writable && fspath.Inside(real, r.Path) {
				name, _ := fspath.Rel(seen, r.Path)
				return agent.Transcript{Root: cmp.Or(r.Source, r.Path), Name: name}, true
			}
		}
	}
	return t, false
}
