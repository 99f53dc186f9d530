package agent

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// A writer plays an agent that writes transcripts, by a clock of its own.
type writer struct {
	*testing.T
	agent *Agent
	// main and sub are the paths of the session's file and of a subagent's.
	main, sub string
	now       time.Time
	calls     int
	last      Mark
}

func newWriter(t *testing.T, a *Agent) *writer {
	dir := t.TempDir()
	w := &writer{T: t, agent: a, now: time.Date(2020, 1, 2, 3, 0, 0, 0, time.UTC)}
	switch a {
	case &claude:
		w.main, w.sub = dir+"/s.jsonl", dir+"/s/subagents/workflows/agent-a.jsonl"
		w.add(w.main, `{"type":"api-request-route","provider":"firstParty"}`+"\n")
	case &codex:
		w.main, w.sub = dir+"/2020/01/02/rollout-s.jsonl", dir+"/2020/01/03/rollout-a.jsonl"
		w.add(w.main, w.line("session_meta", `"payload":{"id":"s","session_id":"s","cli_version":"1.2","model_provider":"openai"}`))
		w.add(w.sub, w.line("session_meta", `"payload":{"id":"a","session_id":"s"}`))
	case &gemini:
		w.main, w.sub = dir+"/session-s.jsonl", dir+"/s/a.jsonl"
		w.add(w.main, `{"sessionId":"s"}`+"\n")
	}
	w.last = w.mark()
	return w
}

func (w *writer) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *writer) add(file, text string) {
	w.check(os.MkdirAll(filepath.Dir(file), 0o700))
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	w.check(err)
	_, err = f.WriteString(text)
	w.check(err)
	w.check(f.Close())
}

func (w *writer) line(kind, members string) string {
	w.now = w.now.Add(time.Millisecond)
	return fmt.Sprintf(`{"type":%q,%s,"timestamp":%q}`+"\n", kind, members, w.now.Format(time.RFC3339Nano))
}

// call returns the lines of a call that used 10 more tokens than input, and 1 more than output. text comes between and within them.
func (w *writer) call(input, output int, text string) string {
	w.calls++
	switch w.agent {
	case &claude:
		const message = `"version":"1.2","message":{"id":"%d","model":"m","content":[{"text":%q}],"usage":{"input_tokens":%d,` +
			`"cache_read_input_tokens":7,"cache_creation_input_tokens":3,"output_tokens":%d}}`
		return w.line("assistant", fmt.Sprintf(message, w.calls, "", input, 1)) +
			w.line("user", fmt.Sprintf(`"message":{"content":%q}`, text)) +
			w.line("assistant", fmt.Sprintf(message, w.calls, text, input, output+1))
	case &codex:
		const usage = `"payload":{"response_id":"%d","model":"m","usage":{"input_tokens":%d,"cached_input_tokens":7,"output_tokens":%d}}`
		return w.line("token_usage_record", fmt.Sprintf(usage, w.calls, input+10, output+1)) +
			w.line("response_item", fmt.Sprintf(`"payload":{"type":"function_call_output","output":%q}`, text)) +
			w.total(9000+w.calls, 9000)
	}
	const message = `"id":"%d","model":"m","content":%q,"tokens":{"input":%d,"tool":10,"cached":7,"output":%d,"thoughts":1}`
	first := w.line("gemini", fmt.Sprintf(message, w.calls, "", input, output))
	return first + `{"$set":{}}` + "\n" + strings.Replace(first, `"content":""`, fmt.Sprintf(`"content":%q`, text), 1)
}

func (w *writer) total(input, output int) string {
	const event = `"payload":{"type":"token_count","info":{"total_token_usage":{"input_tokens":%d,"output_tokens":%d}}}`
	return w.line("event_msg", fmt.Sprintf(event, input, output))
}

func (w *writer) mark() Mark {
	m, err := w.agent.MarkEnd(w.agent.TranscriptAt(w.main))
	w.check(err)
	m.At, m.Since = w.now, w.now
	return m
}

// readTo goes on from the last reading, whose mark it keeps as JSON.
func (w *writer) readTo(to Mark) Reading {
	w.Helper()
	r, next, err := w.agent.ReadTranscript(w.agent.TranscriptAt(w.main), w.last, to)
	w.check(err)
	text, err := json.Marshal(next)
	w.check(err)
	w.last = Mark{}
	w.check(json.Unmarshal(text, &w.last))
	return r
}

func (w *writer) expect(to Mark, tokens string) Reading {
	w.Helper()
	r := w.readTo(to)
	if got := fmt.Sprint(r.Usage.Input, r.Usage.Output); got != tokens {
		w.Errorf("the tokens are %s, want %s", got, tokens)
	}
	return r
}

func forEachWriter(t *testing.T, test func(*writer)) {
	for _, name := range Installable() {
		t.Run(name, func(t *testing.T) { test(newWriter(t, Named(name))) })
	}
}

func TestReadingsAddUpToTheWhole(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWriter(t, Named(Installable()[seed%3]))
		w.add(w.main, w.call(500, 500, "history"))
		w.last = w.mark()
		var input, output int64
		var marks []Mark
		total, unwritten := None(), map[string]string{}
		for range 10 {
			in, out := random.IntN(1000), random.IntN(100)
			input, output = input+int64(in)+10, output+int64(out)+1
			text := strings.Repeat("\"\\é", []int{0, 1, 5, 9, 400, 700}[random.IntN(6)])
			if random.IntN(40) == 0 {
				text = strings.Repeat("x", firstLookBack)
			}
			lines := w.call(in, out, text)
			if seed%2 == 0 {
				lines = strings.ReplaceAll(lines, "\n", "\r\n")
			}
			unwritten[[]string{w.main, w.main, w.sub}[random.IntN(3)]] += lines
			for _, file := range slices.Sorted(maps.Keys(unwritten)) { // it writes late, and stops at any byte
				n := random.IntN(len(unwritten[file]) + 1)
				w.add(file, unwritten[file][:n])
				unwritten[file] = unwritten[file][n:]
			}
			marks = append(marks, w.mark())
			for len(marks) > 0 && random.IntN(2) == 0 { // and is read late
				total, marks = total.Plus(w.readTo(marks[0]).Usage), marks[1:]
			}
		}
		for file, rest := range unwritten {
			w.add(file, strings.TrimSuffix(rest, "\n"))
		}
		for _, m := range append(marks, w.mark()) {
			total = total.Plus(w.readTo(m).Usage)
		}
		got, want := fmt.Sprint(total.Input, total.Output, total.Models, total.Cost), fmt.Sprint(input, output, " [m] unknown")
		if got != want {
			t.Errorf("seed %d, %s: the readings add up to %s, want %s", seed, w.agent.Name, got, want)
		}
	}
}

func TestATurnHasItsOwnTokens(t *testing.T) {
	forEachWriter(t, func(w *writer) {
		w.add(w.sub, w.call(700, 700, "an earlier run's"))
		w.last = w.mark()
		w.add(w.main, w.call(100, 10, ""))
		w.add(w.sub, w.call(200, 20, ""))
		late := w.call(300, 30, "")
		first := w.mark()
		w.add(w.main, late+w.call(1000, 100, "the next turn"))
		w.add(w.sub, w.call(2000, 200, ""))
		r := w.expect(first, "630 63")
		want := map[*Agent]string{&claude: "[anthropic] 1.2", &codex: "[openai] 1.2", &gemini: "[] "}[w.agent]
		if got := fmt.Sprint(r.Usage.Providers, " ", r.Version); got != want {
			w.Errorf("the provider and version are %q, want %q", got, want)
		}
		w.expect(w.mark(), "3020 302")
		w.expect(w.mark(), "0 0")
	})
}

func TestWhatCannotBeKnownIsUnknown(t *testing.T) {
	const unknown = "unknown unknown"
	forEachWriter(t, func(w *writer) {
		head, err := os.ReadFile(w.main)
		w.check(err)
		for _, spoil := range []func(){
			func() { w.check(os.WriteFile(w.main, head, 0o600)) },
			func() {
				w.check(os.WriteFile(w.main, []byte(string(head)+w.call(1, 1, strings.Repeat("long", 400))), 0o600))
			},
			func() {
				w.add(w.main, strings.NewReplacer(`put_tokens":`, `put_tokens":-`, `put":`, `put":-`).Replace(w.call(1, 1, "")))
			},
			func() { w.add(w.main, `{"usage":{"input_tokens":1`+w.call(1, 1, "")) },
			func() { w.check(os.Truncate(w.main, 2*maxStretch)); w.add(w.main, "\n"+w.call(1, 1, "")) },
		} {
			spoilt := w.call(90, 9, "")
			w.add(w.main, spoilt)
			w.expect(w.mark(), "100 10")
			spoil()
			w.expect(w.mark(), unknown)
		}
		w.add(w.main, w.call(90, 9, ""))
		w.expect(w.mark(), "100 10")
		w.check(os.Remove(w.main))
		w.expect(w.mark(), unknown)
	})
}

func TestOnlyPlainFilesBelowTheRootAreRead(t *testing.T) {
	w := newWriter(t, &claude)
	outside := filepath.Join(t.TempDir(), "other.jsonl")
	w.add(outside, w.call(1, 1, ""))
	w.add(w.sub, "")
	for _, file := range []string{w.sub, w.main} {
		for _, plant := range []func() error{
			func() error { return syscall.Mkfifo(file, 0o600) },
			func() error { return os.Symlink(outside, file) },
		} {
			w.check(os.Remove(file))
			w.check(plant())
			r, _, err := claude.ReadTranscript(claude.TranscriptAt(w.main), w.last, w.last)
			_, markErr := claude.MarkEnd(claude.TranscriptAt(w.main))
			if err == nil || r.Usage.hasTokens() || file == w.main && markErr == nil {
				t.Errorf("%s gave %+v, %v and %v", file, r, err, markErr)
			}
		}
	}
}

func TestALongLineNeedsLittleMemory(t *testing.T) {
	w := newWriter(t, &gemini)
	w.add(w.main, w.call(90, 9, strings.Repeat("x", maxObject+1)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	w.expect(w.mark(), "100 10")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > maxObject/4 {
		t.Errorf("it took %d bytes", used)
	}
}

func TestCopiedHistoryIsNotNew(t *testing.T) {
	w := newWriter(t, &claude)
	for _, sign := range []string{`"sessionId":"s","requestSessionId":"old",`, `"forkedFrom":{"sessionId":"old"},`} {
		w.add(w.main, strings.ReplaceAll(w.call(500, 500, ""), `"version"`, sign+`"version"`))
	}
	early := w.call(90, 9, "")
	w.add(w.main, early)
	w.expect(w.mark(), "100 10")
	w.add(w.main, w.line("user", fmt.Sprintf(`"text":%q`, strings.Repeat("x", firstLookBack)))+w.call(90, 9, ""))
	w.expect(w.mark(), "100 10")
	w.add(w.main, early+w.line("assistant", `"message":{"model":"<synthetic>"}`))
	w.expect(w.mark(), "0 0")

	w = newWriter(t, &codex)
	dir := filepath.Dir(w.main)
	w.add(dir+"/other.jsonl", w.line("session_meta", `"payload":{"id":"o","session_id":"o"}`)+w.call(500, 500, ""))
	w.add(dir+"/child.jsonl", w.line("session_meta", `"payload":{"id":"c","session_id":"s","forked_from_id":"s"}`)+w.call(500, 500, "")+
		strings.Replace(w.call(90, 9, ""), `"model"`, `"thread_id":"c","model"`, 1))
	w.expect(w.mark(), "100 10")

	w = newWriter(t, &gemini)
	w.main = filepath.Join(filepath.Dir(w.main), "resumed.jsonl")
	w.add(w.main, w.call(500, 500, ""))
	w.last.At = w.now
	w.add(w.main, w.call(90, 9, ""))
	w.expect(w.mark(), "100 10")
}

func TestATranscriptOfRunningTotals(t *testing.T) {
	w := newWriter(t, &codex)
	w.add(w.main, w.total(500, 50))
	w.last = w.mark()
	w.add(w.main, w.total(500, 50)+w.total(600, 60)+w.total(800, 80))
	w.expect(w.mark(), "300 30")
	w.add(w.main, w.total(100, 10))
	w.expect(w.mark(), "100 10")
	w.add(w.main, w.line("response_item", `"payload":{"type":"message","role":"assistant"}`))
	w.expect(w.mark(), "unknown unknown")
}

func TestAnInterruptStandsUntilWorkGoesOn(t *testing.T) {
	forEachWriter(t, func(w *writer) {
		stop := func() string {
			switch w.agent {
			case &claude:
				return w.line("user", `"message":{"content":[{"type":"text","text":"[Request interrupted by user for tool use]"}]}`)
			case &codex:
				return w.line("event_msg", `"payload":{"type":"turn_aborted","reason":"interrupted"}`)
			}
			return w.line("info", `"content":"Request cancelled."`)
		}
		w.add(w.main, w.call(1, 1, "")+stop())
		if r := w.readTo(w.mark()); !r.Interrupted.Equal(w.now) {
			w.Errorf("it was interrupted at %v, want %v", r.Interrupted, w.now)
		}
		w.add(w.main, stop()+w.call(1, 1, ""))
		w.add(w.sub, stop())
		if r := w.readTo(w.mark()); !r.Interrupted.IsZero() {
			w.Errorf("it was interrupted at %v, and want never", r.Interrupted)
		}
	})
}

func TestTheSessionsCost(t *testing.T) {
	w := newWriter(t, &claude)
	const cost = `{"type":"cost-state","totalCostUSD":0.25,"hasUnknownModelCost":false}` + "\n"
	for _, c := range []struct{ lines, want string }{
		{w.call(1, 1, "") + cost, "0.25"},
		{cost + w.call(1, 1, ""), "unknown"},
		{strings.Replace(cost, "false", "true", 1), "unknown"},
	} {
		w.add(w.main, c.lines)
		if r := w.readTo(w.mark()); r.SessionCost.String() != c.want || r.Usage.Cost.Or(0) != 0 {
			t.Errorf("%s gave %+v, want a session's cost of %s", c.lines, r, c.want)
		}
	}
}

func TestAReadingWaitsForTheLastAnswer(t *testing.T) {
	slow := claude
	w := newWriter(t, &claude)
	w.now = time.Now().Add(-time.Millisecond * 4)
	w.add(w.main, w.line("user", `"message":{"content":"a prompt"}`))
	answer, to := w.call(90, 9, ""), w.mark()
	// The answer is written only once a first look has missed it.
	slow.transcripts.lag, slow.transcripts.subagents = time.Hour, func(name, session string) (string, func(string) bool) {
		w.add(w.main, answer)
		answer, slow.transcripts.lag = "", 0
		return claudeSubagents(name, session)
	}
	w.agent = &slow
	w.expect(to, "100 10")
}
