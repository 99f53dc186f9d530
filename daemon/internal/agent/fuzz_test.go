package agent

import (
	"reflect"
	"testing"
	"time"
)

// What a meter reads doesn't depend on how the output arrives, and a record can hold it.
func FuzzMeter(f *testing.F) {
	f.Add(claudeInit+claudeResult, uint(7))
	f.Add(codexTurn, uint(60))
	f.Add(`{"response":"hi","stats":{"models":{"g":{"tokens":{"prompt":9,"candidates":2}}}}}`+"\n"+
		`{"type":"result","status":"success","stats":{"input_tokens":9,"output_tokens":2,"total_tokens":14}}`, uint(1))
	f.Fuzz(func(t *testing.T, output string, cut uint) {
		var whole, pieces Meter
		cut %= uint(len(output) + 1)
		_, _ = whole.Write([]byte(output))
		_, _ = pieces.Write([]byte(output[:cut]))
		_, _ = pieces.Write([]byte(output[cut:]))
		u, v := whole.Usage(), pieces.Usage()
		if !reflect.DeepEqual(u, v) {
			t.Errorf("whole it gives %+v, and in two pieces %+v", u, v)
		}
		in, out, cost := u.Input.Or(0), u.Output.Or(0), u.Cost.Or(0)
		if min(in, out) < 0 || max(in, out) > MaxTokens || !(cost >= 0 && cost <= MaxCost) || len(u.Models) > maxNames {
			t.Errorf("absurd figures: %+v", u)
		}
	})
}

// A subagent never starts or ends its session's turn, and only a turn's start has a prompt.
func FuzzEvent(f *testing.F) {
	for _, known := range Collect(func(a *Agent) []HookEvent { return a.Hook.Events }) {
		f.Add(`{"hook_event_name":"` + known.Name + `","session_id":"s","agent_id":"","prompt":"p","prompt_id":"1","model":{},` +
			`"timestamp":"t","tool_name":"Bash","tool_use_id":"u","tool_response":{"error":{},"interrupted":true}}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, a := range All {
			e, err := a.ReadEvent([]byte(text))
			ofTool := e.Kind == ToolStarted || e.Kind == ToolEnded
			switch {
			case (err != nil || e.Kind == "") && !reflect.DeepEqual(e, Event{Agent: a.Name}):
				t.Errorf("an event of no use says %+v, %v", e, err)
			case e.Subagent != "" && !ofTool && e.Kind != SubagentEnded:
				t.Errorf("a subagent spoke for its session: %+v", e)
			case e.Prompt != "" && e.Kind != TurnStarted, e.Use.Tool != "" && !ofTool:
				t.Errorf("%+v has a member of another kind", e)
			}
		}
	})
}

// Whatever an agent writes, a record can hold its figures, and the next turn counts none of them again.
func FuzzTranscript(f *testing.F) {
	agents := []*Agent{&claude, &codex, &gemini}
	for i, a := range agents {
		w := &writer{agent: a, now: time.Date(2020, 1, 2, 4, 0, 0, 0, time.UTC)}
		f.Add(uint8(i), w.call(5, 2, "a")+w.call(7, 3, "b"))
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		w := newWriter(t, agents[int(which)%len(agents)])
		w.add(w.main, text+"\n")
		w.now = w.now.AddDate(1, 0, 0)
		r := w.readTo(w.mark())
		in, out, cost := r.Usage.Input.Or(0), r.Usage.Output.Or(0), r.SessionCost.Or(0)
		if min(in, out) < 0 || max(in, out) > MaxTokens || !(cost >= 0 && cost <= MaxCost) || len(r.Usage.Models) > maxNames {
			t.Errorf("absurd figures: %+v", r)
		}
		w.expect(w.mark(), "0 0")
	})
}
