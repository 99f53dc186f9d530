package agents

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type object = map[string]any

// What each of the mock's answers claims to have used.
const inputTokens, outputTokens = 100, 10

// A call is one use of a tool. Its input is an object, or a string for a free-form tool.
type call struct {
	tool  string
	input any
}

// A model makes its calls in order and then says that it is done, in the
// protocol of Anthropic, OpenAI or Google.
type model struct {
	calls []call

	mu      sync.Mutex
	results []string        // what the agent said came of each call
	asked   strings.Builder // the headers and bodies of all requests
}

// A request has the parts of all three protocols that hold a tool's result.
type request struct {
	Messages []struct {
		Content jsontext.Value `json:"content"`
	} `json:"messages"`
	Input    []object `json:"input"`
	Contents []struct {
		Parts []object `json:"parts"`
	} `json:"contents"`
}

func (r request) results() (results []string) {
	parts := r.Input
	for _, m := range r.Messages {
		var blocks []object
		_ = json.Unmarshal(m.Content, &blocks) // or else it is plain text
		parts = append(parts, blocks...)
	}
	for _, c := range r.Contents {
		parts = append(parts, c.Parts...)
	}
	for _, part := range parts {
		kind, _ := part["type"].(string)
		if kind == "tool_result" || strings.HasSuffix(kind, "_call_output") || part["functionResponse"] != nil {
			results = append(results, encode(part))
		}
	}
	return results
}

func (m *model) heard() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.results
}

func (m *model) saw(text string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.asked.String(), text)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := map[string]func(io.Writer, string, *call){
		"messages": anthropic, "responses": openAI, "streamGenerateContent": google,
	}[r.URL.Path[strings.LastIndexAny(r.URL.Path, "/:")+1:]]
	var body request
	text, _ := io.ReadAll(r.Body) // a part of it doesn't parse
	if answer == nil || json.Unmarshal(text, &body) != nil {
		http.NotFound(w, r)
		return
	}
	results := body.results()
	m.mu.Lock()
	fmt.Fprintln(&m.asked, r.Header, string(text))
	if len(results) > len(m.results) {
		m.results = results
	}
	m.mu.Unlock()
	var next *call
	if len(results) < len(m.calls) {
		next = &m.calls[len(results)]
	}
	w.Header().Set("Content-Type", "text/event-stream")
	answer(w, fmt.Sprint("step_", len(results)), next)
}

func encode(v any) string {
	text, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(text)
}

func send(w io.Writer, kind string, event object) {
	event["type"] = kind
	_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(event))
}

func anthropic(w io.Writer, id string, c *call) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if c != nil {
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": c.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(c.input)}, "tool_use"
	}
	send(w, "message_start", object{"message": object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": claudeModel, "content": []any{},
		"usage": object{"input_tokens": inputTokens, "output_tokens": 0},
	}})
	send(w, "content_block_start", object{"index": 0, "content_block": block})
	send(w, "content_block_delta", object{"index": 0, "delta": delta})
	send(w, "content_block_stop", object{"index": 0})
	send(w, "message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": outputTokens}})
	send(w, "message_stop", object{})
}

func openAI(w io.Writer, id string, c *call) {
	item := object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": "Done."}}}
	if c != nil {
		item = object{"type": "function_call", "call_id": id, "name": c.tool, "arguments": encode(c.input)}
		if text, ok := c.input.(string); ok {
			item = object{"type": "custom_tool_call", "call_id": id, "name": c.tool, "input": text}
		}
	}
	send(w, "response.created", object{"response": object{"id": id}})
	send(w, "response.output_item.done", object{"item": item})
	send(w, "response.completed", object{"response": object{"id": id, "usage": object{
		"input_tokens": inputTokens, "output_tokens": outputTokens, "total_tokens": inputTokens + outputTokens,
	}}})
}

func google(w io.Writer, _ string, c *call) {
	part := object{"text": "Done."}
	if c != nil {
		part = object{"functionCall": object{"name": c.tool, "args": c.input}}
	}
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(object{
		"candidates": []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount": inputTokens, "candidatesTokenCount": outputTokens, "totalTokenCount": inputTokens + outputTokens,
		},
	}))
}
