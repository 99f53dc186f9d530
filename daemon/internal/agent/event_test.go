package agent

import (
	"reflect"
	"testing"
)

func TestReadEvent(t *testing.T) {
	const shell = `"tool_name": "run_shell_command", "tool_response": {"llmContent": "<untrusted_context>\n`
	ended := func(tool, outcome string) Event {
		return Event{Kind: ToolEnded, Use: ToolUse{Tool: tool, Outcome: outcome}}
	}
	for _, c := range []struct {
		agent, event, members string
		want                  Event
	}{
		{"claude", "SessionStart", `"session_id": "s", "cwd": "/r", "transcript_path": "/t", "model": "m", "source": "resume"`,
			Event{Kind: SessionStarted, Session: "s", Cwd: "/r", Transcript: "/t", Model: "m"}},
		{"claude", "SessionStart", `"source": "compact"`, Event{}},
		{"claude", "UserPromptSubmit", `"prompt": "p\ud800", "model": {"id": 1}`, Event{Kind: TurnStarted, Prompt: "p\ufffd"}},
		{"claude", "PreSkillShellCommand", `"tool_name": "Bash", "tool_use_id": "1"`,
			Event{Kind: ToolStarted, Use: ToolUse{ID: "1", Tool: "Bash"}}},
		{"claude", "PostToolUse", `"tool_name": "Read", "tool_response": ["x"]`, ended("Read", ToolOK)},
		{"claude", "PostToolUse", `"tool_name": "Bash", "tool_response": {"interrupted": true}`, ended("Bash", ToolInterrupted)},
		{"claude", "PostToolUse", `"tool_name": "Bash", "tool_response": {"backgroundTaskId": "b"}`, ended("Bash", ToolDone)},
		{"claude", "PostToolUseFailure", `"tool_name": "Bash", "error": "Exit code 3"`, ended("Bash", ToolFailed)},
		{"claude", "PostToolUseFailure", `"tool_name": "Bash", "is_interrupt": true`, ended("Bash", ToolInterrupted)},
		{"claude", "Stop", `"cwd": ""`, Event{Kind: TurnEnded, Ending: "finished"}},
		{"claude", "StopFailure", `"error": "rate_limit"`, Event{Kind: TurnEnded, Ending: "failed"}},
		{"claude", "StopFailure", `"agent_id": "a"`, Event{}},
		{"claude", "Interrupt", `"source": "user"`, Event{Kind: TurnEnded, Ending: "interrupted"}},
		{"claude", "SessionEnd", `"reason": "other"`, Event{Kind: SessionEnded}},
		{"claude", "Notification", `"session_id": "s"`, Event{}},
		{"claude", "Stop", `"conversation_id": "c", "workspace_roots": ["/r"]`, Event{}},
		{"claude", "Stop", `"timestamp": "2027-01-02T00:00:00Z"`, Event{}},
		{"claude", "AfterAgent", `"session_id": "s"`, Event{}},

		{"codex", "Stop", `"transcript_path": null`, Event{Kind: TurnEnded, Ending: "finished"}},
		{"codex", "Interrupt", `"turn_id": "t"`, Event{Kind: TurnEnded, Ending: "interrupted"}},
		{"codex", "PostToolUse", `"tool_name": "Bash", "tool_response": ""`, ended("Bash", ToolDone)},
		{"codex", "UserPromptSubmit", `"agent_id": "a", "prompt": "p"`, Event{}},
		{"codex", "PreToolUse", `"agent_id": "a", "session_id": "s", "transcript_path": "/own"`,
			Event{Kind: ToolStarted, Session: "s", Subagent: "a"}},

		{"gemini", "SessionStart", `"source": "resume", "transcript_path": "/new"`, Event{Kind: SessionStarted}},
		{"gemini", "BeforeAgent", `"prompt": "p", "timestamp": "2027-01-02T00:00:00Z"`, Event{Kind: TurnStarted, Prompt: "p"}},
		{"gemini", "AfterAgent", `"prompt": "p"`, Event{Kind: TurnEnded, Ending: "finished"}},
		{"gemini", "AfterTool", `"tool_name": "replace", "tool_response": {"error": {"message": "no"}}`, ended("replace", ToolFailed)},
		{"gemini", "AfterTool", shell + `Output: (empty)\nExit Code: 3\nProcess Group PGID: 1\n</untrusted_context>"}`,
			ended("run_shell_command", ToolFailed)},
		{"gemini", "AfterTool", shell + `Output: a\nExit Code: 3\nb\nProcess Group PGID: 1\n</untrusted_context>"}`,
			ended("run_shell_command", ToolOK)},
		{"gemini", "AfterTool", shell + `Command was cancelled by user before it could complete."}`,
			ended("run_shell_command", ToolInterrupted)},
	} {
		c.want.Agent = c.agent
		got, err := Named(c.agent).ReadEvent([]byte(`{"hook_event_name": "` + c.event + `", ` + c.members + "}\r\n"))
		if err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s's %s with %s: got %+v, %v; want %+v", c.agent, c.event, c.members, got, err, c.want)
		}
	}
	for _, text := range []string{"", "[]", `{"hook_event_name": "Stop"`, `{"hook_event_name": "Stop", "session_id": 1}`} {
		if e, err := claude.ReadEvent([]byte(text)); err == nil || e.Kind != "" {
			t.Errorf("%q gave %+v and no error", text, e)
		}
	}
}
