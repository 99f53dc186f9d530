package agent

import (
	"bufio"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/durable"

	"github.com/countersign/countersign/shared/record"
)

var geminiEvents = []HookEvent{
	{Name: "BeforeTool", Kind: ToolStarted, OfTools: true},
	{Name: "SessionStart", Kind: SessionStarted},
	{Name: "BeforeAgent", Kind: TurnStarted},
	{Name: "AfterTool", Kind: ToolEnded, Result: ToolOK, OfTools: true},
	{Name: "AfterAgent", Kind: TurnEnded, Result: record.TurnFinished},
	{Name: "SessionEnd", Kind: SessionEnded},
}

// geminiSession returns the id under which a transcript began, whose name ends in the start of that.
// Gemini CLI can change the id in its events in the middle of a turn, and keep the transcript.
func geminiSession(id, transcript string) string {
	short := strings.TrimSuffix(transcript[strings.LastIndex(transcript, "-")+1:], ".jsonl")
	if strings.HasPrefix(id, short) {
		return id
	}
	file, _, err := durable.Open(transcript)
	if err != nil {
		return id
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n') // a part of one doesn't parse
	var first struct {
		Session string `json:"sessionId"`
	}
	if decodeLoosely(line, &first) != nil || !strings.HasPrefix(first.Session, short) {
		return id
	}
	return first.Session
}

func refineGemini(e *Event, p *payload) bool {
	if e.Kind == SessionStarted && p.Source == "resume" {
		e.Transcript = "" // it names a new file, which it then drops for the old one
	}
	e.Session = geminiSession(e.Session, e.Transcript)
	if e.Kind != ToolEnded {
		return true
	}
	var response struct {
		Error problem `json:"error"`
		Text  word    `json:"llmContent"`
	}
	switch {
	case decodeLoosely(p.Response, &response) != nil:
		e.Use.Outcome = ToolDone
	case response.Error.given:
		e.Use.Outcome = ToolFailed
	case p.Tool == "run_shell_command":
		e.Use.Outcome = geminiShellOutcome(string(response.Text))
	}
	return true
}

// geminiShellOutcome reads what the model is told, which has the output and then a line for each other fact.
func geminiShellOutcome(text string) string {
	text = strings.TrimPrefix(text, "<untrusted_context>\n")
	switch {
	case strings.HasPrefix(text, "Command was cancelled by user"):
		return ToolInterrupted
	case strings.HasPrefix(text, "Command was automatically cancelled"):
		return ToolFailed
	case !strings.HasPrefix(text, "Output: "): // such as one that went to the background
		return ToolDone
	}
	for _, row := range slices.Backward(strings.Split(text[max(0, len(text)-maxString):], "\n")) {
		switch label, value, _ := strings.Cut(row, ": "); label {
		case "", "</untrusted_context>", "Process Group PGID", "Background PIDs":
		case "Signal", "Exit Code":
			if value != "0" {
				return ToolFailed
			}
		default:
			return ToolOK
		}
	}
	return ToolOK
}

func geminiSubagents(name, session string) (string, func(string) bool) {
	if !isLabel(session) {
		session = path.Base(name) // which is no folder
	}
	return path.Join(path.Dir(name), session), everyPath
}

type geminiLine struct {
	Session word `json:"sessionId"`
	ID      word `json:"id"`
	Model   word `json:"model"`
	Content word `json:"content"`
	Tokens  *struct {
		Input    figure `json:"input"`
		Tool     figure `json:"tool"`
		Output   figure `json:"output"`
		Thoughts figure `json:"thoughts"`
	} `json:"tokens"`
}

func readGeminiLine(f *fileFacts, object event) line {
	e, ok := decodeEvent[geminiLine](object, "", "gemini", "info")
	switch t := e.Tokens; {
	case !ok:
		return line{unreadable: object.Type == "gemini"}
	case object.Type == "":
		f.session = cmp.Or(f.session, string(e.Session))
	case object.Type == "info":
		return line{interrupted: e.Content == "Request cancelled."}
	case t != nil:
		f.model = string(e.Model)
		return line{isCall: true, id: string(e.ID), tokens: Usage{
			Input: sum(MaxTokens, t.Input.count(), t.Tool.extra()), Output: sum(MaxTokens, t.Output.count(), t.Thoughts.extra()),
		}}
	case e.Model != "": // its own words have none
		f.model = string(e.Model)
		return line{answered: true}
	}
	return line{}
}
