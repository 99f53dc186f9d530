package sandbox

import (
	"testing"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

func TestATranscriptIsFoundOnlyInTheAgentsHistory(t *testing.T) {
	home := fspath.Real(t.TempDir())
	history, apart, login, store := home+"/projects/this", home+"/sessions", home+"/logins", home+"/store"
	s := &Sandbox{agentNeeds: agent.Needs{History: []string{history}, Apart: []string{apart}}}
	s.agents = map[Role]*agentFiles{Actor: {rules: []rule{{writable, history, ""}, {writable, apart, store}, {writable, login, ""}}}}
	for path, want := range map[string]agent.Transcript{
		history + "/a.jsonl":          {Root: history, Name: "a.jsonl"},
		apart + "/2026/a.jsonl":       {Root: store, Name: "2026/a.jsonl"},
		history:                       {},
		history + "/../other/a.jsonl": {},
		history + "-too/a.jsonl":      {},
		login + "/a.jsonl":            {},
		"a.jsonl":                     {},
	} {
		if got, found := s.Transcript(path); got != want || found != (want.Root != "") {
			t.Errorf("%s gives %v, %v; want %v", path, got, found, want)
		}
	}
}
