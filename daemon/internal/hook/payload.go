package hook

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/shared/saved"
)

// genericTools are those of the generic payload.
var genericTools = []string{policy.Write, policy.Edit, policy.ApplyPatch, policy.Exec, policy.Read}

// translate turns an agent's payload into what the policy judges. dir is the hook's own folder.
func translate(agentName string, text []byte, dir string) (request, error) {
	c := agent.Call{Agent: agentName}
	err := readPayload(text, &c)
	r := request{Agent: c.Agent, Tool: c.Tool}
	switch {
	case err != nil:
		return r, fmt.Errorf("stdin can't be read as the JSON object of a tool call: %w", err)
	case agentName == Generic && !slices.Contains(genericTools, c.Tool):
		return r, errors.New(`"tool" must be write, edit, apply_patch, exec or read`)
	case c.Tool == "":
		return r, errors.New("the payload names no tool; attach this hook to the event that comes before a tool call")
	}
	args, err := argumentsOf(c.Input)
	if err != nil {
		return r, err
	}
	if own := mcpToolName(r.Tool, text); own != "" {
		r.Calls = guess(own, args)
	} else {
		r.Calls, err = calls(r.Tool, args)
	}
	if err != nil {
		return r, fmt.Errorf("%s: %w", r.Tool, err)
	}
	return r, locate(r.Calls, under(dir, c.Cwd))
}

// readPayload completes c, whose Agent is at first the one that the command line names.
func readPayload(text []byte, c *agent.Call) error {
	if c.Agent == Generic {
		var p struct {
			Cwd    string `json:"cwd"`
			Tool   string `json:"tool"`
			Params any    `json:"params"`
		}
		err := decode(text, &p)
		c.Cwd, c.Tool, c.Input = p.Cwd, p.Tool, p.Params
		return err
	}
	if err := decode(text, c); err != nil {
		return err
	}
	for _, a := range agent.All {
		if a.Hook.Recognise == nil {
			continue
		}
		recognised, err := a.Hook.Recognise(c, func(into any) error { return decode(text, into) })
		if err != nil {
			return err
		}
		if recognised {
			c.Agent = a.Name
		}
	}
	return nil
}

// mcpToolName returns the name that an MCP server gives its tool, if the payload has it apart from the server's own.
func mcpToolName(tool string, text []byte) string {
	var p struct {
		Context struct {
			Tool string `json:"tool_name"`
		} `json:"mcp_context"`
	}
	if !strings.HasPrefix(tool, "mcp_") || decode(text, &p) != nil {
		return ""
	}
	return p.Context.Tool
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
		size += len(c.Cwd) + len(c.Path) + len(c.Input) + len(c.Command)
		if size > maxPayload {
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
