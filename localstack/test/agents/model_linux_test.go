package agents

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

type object = map[string]any

// A call is one use of a tool. Its input is an object, a string for a free-form tool, or a function of the results so far.
type call struct {
	tool  string
	input any
}

// stall begins an answer, and never ends it.
var stall = call{tool: "stall"}

// An answer is one request that the model served. No two claim the same tokens, so a sum shows which it lacks.
type answer struct {
	// task is the script that it belongs to. An aside, such as a request for a title, offers no tools or wants JSON.
	task           string
	aside, stalled bool
	number, step   int
	// input and output are the tokens that the agent was told of.
	input, output int
}

// A model makes its calls in order and then says that it is done, in the protocol of Anthropic, OpenAI or Google.
// Its calls are those of the task that the newest prompt names, or else calls.
type model struct {
	calls []call
	tasks map[string][]call

	mu      sync.Mutex
	results []string        // what the agent said came of each call
	asked   strings.Builder // the headers and bodies of all requests
	answers []answer
}

// A request has the parts of all three protocols that hold a prompt or a tool's result.
type request struct {
	Text struct {
		Format object `json:"format"`
	} `json:"text"`
	Tools    []object `json:"tools"`
	Messages []object `json:"messages"`
	Input    []object `json:"input"`
	Contents []object `json:"contents"`
}

// parts returns all that the agent or its user said, in order.
func (r request) parts() (parts []object) {
	for _, message := range slices.Concat(r.Messages, r.Input, r.Contents) {
		if role := message["role"]; role == "assistant" || role == "model" {
			continue
		}
		blocks, _ := message["content"].([]any)
		more, _ := message["parts"].([]any)
		for _, block := range append(blocks, more...) {
			part, _ := block.(object)
			parts = append(parts, part)
		}
		if text, ok := message["content"].(string); ok {
			parts = append(parts, object{"text": text})
		}
		if message["call_id"] != nil {
			parts = append(parts, message)
		}
	}
	return parts
}

// progress returns the task that the newest prompt names, and the results of the calls since.
func (m *model) progress(r request) (task string, results []string) {
	for _, part := range r.parts() {
		kind, _ := part["type"].(string)
		if kind == "tool_result" || strings.HasSuffix(kind, "_call_output") || part["functionResponse"] != nil {
			results = append(results, encode(part))
			continue
		}
		text, _ := part["text"].(string)
		for _, word := range taskName.FindAllString(text, -1) {
			if _, ok := m.tasks[word]; ok {
				task, results = word, nil
			}
		}
	}
	return task, results
}

var taskName = regexp.MustCompile(`task-[a-z]+`)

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

func (m *model) served() []answer {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.answers)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	write := map[string]func(io.Writer, answer, *call){
		"messages": anthropic, "responses": openAI, "streamGenerateContent": google,
	}[r.URL.Path[strings.LastIndexAny(r.URL.Path, "/:")+1:]]
	var body request
	text, _ := io.ReadAll(r.Body) // a part of it doesn't parse
	if write == nil || json.Unmarshal(text, &body) != nil {
		http.NotFound(w, r)
		return
	}
	a, next := m.choose(body, fmt.Sprintln(r.Header, string(text)))
	w.Header().Set("Content-Type", "text/event-stream")
	write(w, a, next)
	if a.stalled {
		_ = http.NewResponseController(w).Flush() // the agent may have gone
		<-r.Context().Done()
	}
}

func (m *model) choose(r request, text string) (a answer, next *call) {
	task, results := m.progress(r)
	calls := m.calls
	if task != "" {
		calls = m.tasks[task]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.asked.WriteString(text)
	if len(results) > len(m.results) {
		m.results = results
	}
	n := len(m.answers) + 1
	a = answer{task: task, aside: len(r.Tools) == 0 || r.Text.Format != nil, number: n, step: len(results), input: 1000 + n, output: 10 + n}
	if !a.aside && a.step < len(calls) {
		c := calls[a.step]
		if input, ok := c.input.(func([]string) any); ok {
			c.input = input(results)
		}
		next = &c
	}
	if next != nil && next.tool == stall.tool {
		a.stalled, a.output, next = true, 0, nil
		if r.Messages == nil { // only Anthropic's protocol gives any tokens before the end
			a.input = 0
		}
	}
	m.answers = append(m.answers, a)
	return a, next
}

func (a answer) id() string { return fmt.Sprint("answer_", a.number) }

// text is what the model says where it makes no call.
func (a answer) text() string {
	if a.stalled {
		return "Thinking aloud.\n\nAnd "
	}
	return fmt.Sprintf("Done%d.", a.number)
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

func anthropic(w io.Writer, a answer, c *call) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": a.text()}, "end_turn"
	if c != nil {
		block = object{"type": "tool_use", "id": "toolu_" + a.id(), "name": c.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(c.input)}, "tool_use"
	}
	send(w, "message_start", object{"message": object{
		"id": "msg_" + a.id(), "type": "message", "role": "assistant", "model": claudeModel, "content": []any{},
		"usage": object{"input_tokens": a.input, "output_tokens": 0},
	}})
	send(w, "content_block_start", object{"index": 0, "content_block": block})
	send(w, "content_block_delta", object{"index": 0, "delta": delta})
	if a.stalled {
		return
	}
	send(w, "content_block_stop", object{"index": 0})
	send(w, "message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": a.output}})
	send(w, "message_stop", object{})
}

func openAI(w io.Writer, a answer, c *call) {
	item := object{"type": "message", "role": "assistant", "content": []any{object{"type": "output_text", "text": a.text()}}}
	if c != nil {
		item = object{"type": "function_call", "call_id": a.id(), "name": c.tool, "arguments": encode(c.input)}
		if namespace, name, ok := strings.Cut(c.tool, "."); ok {
			item["namespace"], item["name"] = namespace, name
		}
		if text, ok := c.input.(string); ok {
			item = object{"type": "custom_tool_call", "call_id": a.id(), "name": c.tool, "input": text}
		}
	}
	send(w, "response.created", object{"response": object{"id": a.id()}})
	if a.stalled {
		send(w, "response.output_item.added", object{"item": object{"type": "message", "role": "assistant", "content": []any{}}})
		send(w, "response.output_text.delta", object{"delta": a.text()})
		return
	}
	send(w, "response.output_item.done", object{"item": item})
	send(w, "response.completed", object{"response": object{"id": a.id(), "usage": object{
		"input_tokens": a.input, "output_tokens": a.output, "total_tokens": a.input + a.output,
	}}})
}

func google(w io.Writer, a answer, c *call) {
	part := object{"text": a.text()}
	if c != nil {
		part = object{"functionCall": object{"name": c.tool, "args": c.input}}
	}
	if a.stalled {
		begun := object{"content": object{"role": "model", "parts": []any{part}}}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(object{"candidates": []any{begun}}))
		return
	}
	_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(object{
		"candidates": []any{object{"content": object{"role": "model", "parts": []any{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount": a.input, "candidatesTokenCount": a.output, "totalTokenCount": a.input + a.output,
		},
	}))
}
