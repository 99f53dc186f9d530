package hook

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/shared/saved"
)

// A payload has the members that any of the agents sends. Cursor and Copilot
// also run the hooks in Claude Code's settings, so the command line doesn't tell the shape.
type payload struct {
	Cwd       string `json:"cwd"`
	ToolName  string `json:"tool_name"`
	ToolInput any    `json:"tool_input"`

	Tool   string `json:"tool"` // generic
	Params any    `json:"params"`

	CopilotName string `json:"toolName"`
	CopilotArgs any    `json:"toolArgs"`
	Timestamp   any    `json:"timestamp"`

	Event   string   `json:"hook_event_name"`
	Command string   `json:"command"` // Cursor's beforeShellExecution
	Roots   []string `json:"workspace_roots"`
}

var genericTools = map[string]bool{"write": true, "edit": true, "apply_patch": true, "exec": true, "read": true}

// translate turns an agent's payload into what the policy judges. dir is the hook's own folder.
func translate(agent string, text []byte, dir string) (request, error) {
	r := request{Agent: agent}
	var p payload
	if err := decode(text, &p); err != nil {
		return r, fmt.Errorf("stdin can't be read as the JSON object of a tool call: %w", err)
	}
	var input any
	switch {
	case agent == Generic:
		if r.Tool, input = p.Tool, p.Params; !genericTools[p.Tool] {
			return r, errors.New(`"tool" must be write, edit, apply_patch, exec or read`)
		}
	case p.CopilotName != "":
		r.Agent, r.Tool, input = copilot, p.CopilotName, p.CopilotArgs
	case p.Event == "beforeShellExecution":
		r.Tool, input = "Shell", map[string]any{"command": p.Command}
	case p.ToolName == "":
		return r, errors.New("the payload names no tool; attach this hook to the event that comes before a tool call")
	default:
		if r.Tool, input = p.ToolName, p.ToolInput; agent == Claude && p.Timestamp != nil {
			r.Agent = copilot
		}
	}
	if len(p.Roots) > 0 {
		r.Agent, p.Cwd = cursor, cmp.Or(p.Cwd, p.Roots[0])
	}
	args, err := argumentsOf(input)
	if err != nil {
		return r, err
	}
	if r.Calls, err = calls(r.Tool, args); err != nil {
		return r, fmt.Errorf("%s: %w", r.Tool, err)
	}
	return r, locate(r.Calls, under(dir, p.Cwd))
}

func decode(text []byte, into any) error {
	if err := saved.CheckCount(text); err != nil {
		return err
	}
	// Half a surrogate pair in a file's content is no reason to refuse.
	return json.Unmarshal(text, into, jsontext.AllowInvalidUTF8(true))
}

// locate gives each call its folder. Many calls may share one text, so their size is counted again.
func locate(calls []policy.Call, dir string) error {
	if len(calls) > maxCalls {
		return errTooMany
	}
	size := 0
	for i := range calls {
		c := &calls[i]
		c.Cwd = under(dir, c.Cwd)
		if c.Tool == policy.Read && c.Path == "" {
			c.Path = c.Cwd
		}
		if size += len(c.Cwd) + len(c.Path) + len(c.Input) + len(c.Command); size > maxPayload {
			return errTooLarge
		}
	}
	return nil
}

// under doesn't clean its result, since .. after a symbolic link isn't lexical.
func under(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return cmp.Or(path, dir)
	}
	return dir + "/" + path
}

// argumentsOf accepts an object, an object in a string, or the bare text of a patch.
func argumentsOf(input any) (arguments, error) {
	switch v := input.(type) {
	case nil:
		return nil, nil
	case map[string]any:
		return v, nil
	case string:
		if !strings.HasPrefix(strings.TrimSpace(v), "{") {
			return arguments{"input": v}, nil
		}
		var args arguments
		if err := decode([]byte(v), &args); err != nil {
			return nil, fmt.Errorf("the tool's arguments can't be read as JSON: %w", err)
		}
		return args, nil
	}
	return nil, errors.New("the tool's arguments aren't an object")
}
