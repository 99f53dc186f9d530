package host

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/shared/record"
)

func TestAFloodOfEventsIsLeftOut(t *testing.T) {
	const sent = 10000
	for name, c := range map[string]struct {
		event func(i int) agent.Event
		free  int
	}{
		"turns": {func(int) agent.Event { return agent.Event{Kind: agent.TurnEnded, Agent: "claude"} }, freeBoundaries},
		"tools": {func(int) agent.Event { return agent.Event{Kind: agent.ToolEnded, Agent: "claude"} }, freeToolEvents},
		"sessions": {func(i int) agent.Event {
			return agent.Event{Kind: agent.ToolEnded, Agent: "claude", Session: fmt.Sprint(i)}
		}, maxSessions},
	} {
		a := newEventAllowance()
		a.boundaries.SetLimit(1e-9) // so that a slow machine earns no more
		a.tools.SetLimit(1e-9)
		for i := range sent {
			a.admit(c.event(i))
		}
		if got := sent - a.dropped; got != c.free {
			t.Errorf("%s: %d were admitted, want %d", name, got, c.free)
		}
	}
}

func TestAnEventIsCutToSizeOrLeftOut(t *testing.T) {
	a, long := newEventAllowance(), strings.Repeat("x", 1<<20)
	for i, e := range []agent.Event{
		{Kind: agent.TurnStarted, Agent: "nobody"},
		{Kind: "other", Agent: "claude"},
		{Kind: agent.TurnStarted, Agent: "claude", Subagent: "a"},
		{Kind: agent.TurnStarted, Agent: "claude", Session: long},
		{Kind: agent.TurnStarted, Agent: "claude", Transcript: long},
	} {
		if _, ok := a.admit(e); ok {
			t.Errorf("event %d was admitted", i)
		}
	}
	e, ok := a.admit(agent.Event{Kind: agent.TurnEnded, Agent: "claude", Model: long, Ending: "pass"})
	if !ok || len(e.Model) > record.MaxName || e.Ending != "" {
		t.Errorf("admitted: %v, with a model of %d bytes and the ending %q", ok, len(e.Model), e.Ending)
	}
}
