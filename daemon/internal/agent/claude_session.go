package agent

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
)

var claudeEvents = []HookEvent{
	{Name: "PreToolUse", Kind: ToolStarted, OfTools: true},
	{Name: "PreSkillShellCommand", Kind: ToolStarted}, // a skill's inline command has no other event
	{Name: "SessionStart", Kind: SessionStarted},
	{Name: "UserPromptSubmit", Kind: TurnStarted},
	{Name: "PostToolUse", Kind: ToolEnded, Result: ToolOK, OfTools: true},
	{Name: "PostToolUseFailure", Kind: ToolEnded, Result: ToolFailed, OfTools: true},
	{Name: "Stop", Kind: TurnEnded, Result: record.TurnFinished},
	{Name: "StopFailure", Kind: TurnEnded, Result: record.TurnFailed},
	{Name: "SubagentStop", Kind: SubagentEnded},
	{Name: "Interrupt", Kind: TurnEnded, Result: record.TurnInterrupted},
	{Name: "SessionEnd", Kind: SessionEnded, MaxSeconds: 60},
}

func refineClaude(e *Event, p *payload) bool {
	// Cursor and Copilot run some of its settings, and add members of their own.
	if p.Conversation != nil || p.Roots != nil || p.Timestamp != nil && p.PromptID == nil {
		return false
	}
	if e.Kind != ToolEnded {
		return true
	}
	var response struct {
		Interrupted bool `json:"interrupted"`
		Background  word `json:"backgroundTaskId"`
	}
	_ = decodeLoosely(p.Response, &response) // each tool has its own
	if p.IsInterrupt || response.Interrupted {
		e.Use.Outcome = ToolInterrupted
	} else if response.Background != "" {
		e.Use.Outcome = ToolDone
	}
	return true
}

func claudeSubagents(name, _ string) (string, func(string) bool) {
	return strings.TrimSuffix(name, ".jsonl") + "/subagents", everyPath
}

type claudeLine struct {
	Version  word `json:"version"`
	Provider word `json:"provider"`
	// A fork starts with copies, which name the session that paid for them.
	Session    word `json:"sessionId"`
	PaidBy     word `json:"requestSessionId"`
	ForkedFrom any  `json:"forkedFrom"`
	Message    struct {
		ID      word           `json:"id"`
		Model   word           `json:"model"`
		Content jsontext.Value `json:"content"`
		Stop    jsontext.Value `json:"stop_reason"`
		Usage   struct {
			Input         figure `json:"input_tokens"`
			CacheRead     figure `json:"cache_read_input_tokens"`
			CacheCreation figure `json:"cache_creation_input_tokens"`
			Output        figure `json:"output_tokens"`
		} `json:"usage"`
	} `json:"message"`
	Cost     figure `json:"totalCostUSD"`
	Unpriced bool   `json:"hasUnknownModelCost"`
}

func readClaudeLine(f *fileFacts, object event) line {
	e, ok := decodeEvent[claudeLine](object, "assistant", "user", "cost-state", "api-request-route")
	if !ok {
		return line{unreadable: object.Type == "assistant"}
	}
	f.version = cmp.Or(string(e.Version), f.version)
	switch m := e.Message; {
	case e.ForkedFrom != nil || e.PaidBy != "" && e.PaidBy != e.Session:
	case object.Type == "api-request-route":
		f.provider = claudeProvider(string(e.Provider))
	case object.Type == "cost-state" && e.Unpriced:
		return line{hasCost: true, ends: true}
	case object.Type == "cost-state":
		return line{hasCost: true, cost: e.Cost.cost(), ends: true}
	case object.Type == "user":
		var blocks []struct {
			Text word `json:"text"`
		}
		_ = decodeLoosely(m.Content, &blocks) // or else it is a prompt
		stopped := len(blocks) > 0 && strings.HasPrefix(string(blocks[len(blocks)-1].Text), "[Request interrupted by user")
		return line{interrupted: stopped, ends: stopped, continues: !stopped}
	case m.Model == "<synthetic>": // its own words, such as an error
		return line{ends: true}
	default:
		f.model = string(m.Model)
		input := sum(MaxTokens, m.Usage.Input.count(), m.Usage.CacheRead.extra(), m.Usage.CacheCreation.extra())
		more := m.Stop.Kind() == 'n' || string(m.Stop) == `"tool_use"`
		tokens := Usage{Input: input, Output: m.Usage.Output.count()}
		return line{isCall: true, id: string(m.ID), tokens: tokens, continues: more, ends: !more}
	}
	return line{}
}

func claudeProvider(name string) string {
	switch name {
	case "firstParty":
		return "anthropic"
	case "customEndpoint": // it doesn't say whose
		return ""
	}
	return name
}
