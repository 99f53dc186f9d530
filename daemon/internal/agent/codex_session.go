package agent

import (
	"cmp"
	"path"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/record"
)

var codexEvents = []HookEvent{
	{Name: "PreToolUse", Kind: ToolStarted, OfTools: true},
	{Name: "SessionStart", Kind: SessionStarted},
	{Name: "UserPromptSubmit", Kind: TurnStarted},
	{Name: "PostToolUse", Kind: ToolEnded, Result: ToolDone, OfTools: true},
	{Name: "Stop", Kind: TurnEnded, Result: record.TurnFinished},
	{Name: "SubagentStop", Kind: SubagentEnded},
	{Name: "Interrupt", Kind: TurnEnded, Result: record.TurnInterrupted, MaxSeconds: 3},
	{Name: "SessionEnd", Kind: SessionEnded, MaxSeconds: 3},
}

func refineCodex(e *Event, _ *payload) bool {
	if e.Subagent != "" {
		e.Transcript = "" // it names the subagent's own
	}
	return true
}

// codexSessions returns the folder that has one below it for each day.
func codexSessions(name string) string {
	const day = "2006/01/02"
	dir := path.Dir(name)
	cut := max(0, len(dir)-len(day))
	if _, err := time.Parse(day, dir[cut:]); err != nil || cut > 0 && dir[cut-1] != '/' {
		return dir
	}
	return path.Clean(dir[:cut])
}

// codexSubagents leaves out the days before the session's.
func codexSubagents(name, _ string) (string, func(string) bool) {
	day := path.Dir(name)
	return codexSessions(name), func(other string) bool { return day == "." || other >= day || strings.HasPrefix(day, other) }
}

type codexTokens struct {
	Input  figure `json:"input_tokens"`
	Output figure `json:"output_tokens"`
}

func (t codexTokens) usage() Usage { return Usage{Input: t.Input.count(), Output: t.Output.count()} }

type codexLine struct {
	Ordinal figure `json:"ordinal"`
	Payload struct {
		Type   word `json:"type"`
		Role   word `json:"role"`
		Reason word `json:"reason"`
		Model  word `json:"model"`

		ID         word   `json:"id"`
		Session    word   `json:"session_id"`
		ForkedFrom word   `json:"forked_from_id"`
		FirstOwn   figure `json:"subagent_history_start_ordinal"`
		Version    word   `json:"cli_version"`
		Provider   word   `json:"model_provider"`

		Thread   word        `json:"thread_id"`
		Response word        `json:"response_id"`
		Usage    codexTokens `json:"usage"`
		Info     *struct {
			Total codexTokens `json:"total_token_usage"`
		} `json:"info"`
	} `json:"payload"`
}

func readCodexLine(f *fileFacts, object event) line {
	f.sharesFolder = true
	e, ok := decodeEvent[codexLine](object, "session_meta", "turn_context", "token_usage_record", "event_msg", "response_item")
	switch p := e.Payload; {
	case !ok:
		return line{unreadable: object.Type == "token_usage_record"}
	case object.Type == "session_meta" && f.session == "": // a later one is a copy of the parent's
		f.session, f.parent, f.version, f.provider = string(p.ID), string(p.Session), string(p.Version), string(p.Provider)
		f.inherits, f.firstOwn = p.ForkedFrom != "", p.FirstOwn.count().Or(0)
	case e.Ordinal.count().Or(f.firstOwn) < f.firstOwn:
	case object.Type == "turn_context":
		f.model = string(p.Model)
	case object.Type == "token_usage_record":
		f.listsCalls, f.model = true, cmp.Or(string(p.Model), f.model)
		isOwn := !f.inherits || string(p.Thread) == f.session
		return line{isCall: isOwn, id: string(p.Response), tokens: p.Usage.usage()}
	case p.Type == "token_count" && p.Info != nil && !f.listsCalls: // all that older versions write
		return line{isCall: !f.inherits, isTotal: true, tokens: p.Info.Total.usage()}
	case p.Type == "task_started":
		return line{begins: true}
	case p.Type == "turn_aborted":
		return line{interrupted: p.Reason == "interrupted"}
	case object.Type == "response_item":
		return line{answered: p.Role == "assistant" || strings.HasSuffix(string(p.Type), "_call")}
	}
	return line{}
}
