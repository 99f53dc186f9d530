package agent

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func metered(totals Totals, lines ...string) *Meter {
	m := &Meter{Totals: totals}
	_, _ = m.Write([]byte(strings.Join(lines, "\n")))
	return m
}

// turns write one turn of a session in each format, from the session's tokens so far and the turn's own.
var turns = []func(id string, total, own int) string{
	func(id string, total, _ int) string {
		return fmt.Sprintf(`{"type":"result","subtype":"success","session_id":%q,"modelUsage":{"m":{"inputTokens":%d,"outputTokens":%[2]d}}}`,
			id, total)
	},
	func(id string, total, _ int) string {
		return fmt.Sprintf(`{"type":"system","subtype":"init","session_id":%q}
{"type":"result","subtype":"success","session_id":%[1]q,"modelUsage":{"m":{"inputTokens":%d,"outputTokens":%[2]d}}}`, id, total)
	},
	func(id string, total, _ int) string {
		return fmt.Sprintf(`{"type":"thread.started","thread_id":%q}
{"type":"turn.completed","usage":{"input_tokens":%d,"output_tokens":%[2]d}}`, id, total)
	},
	func(id string, _, own int) string {
		return fmt.Sprintf(`{"session_id":%q,"stats":{"models":{"g":{"tokens":{"prompt":%d,"candidates":%[2]d}}}}}`, id, own)
	},
	func(id string, _, own int) string {
		return fmt.Sprintf(`{"type":"init","session_id":%q}
{"type":"result","status":"success","stats":{"input_tokens":%d,"output_tokens":%[2]d}}`, id, own)
	},
}

func TestEachTokenCountsOnceHoweverSessionsAreResumed(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // seeded
	for range 200 {
		totals, spent := Totals{}, map[string]int{}
		for range 4 {
			var lines []string
			var want int64
			for range 1 + random.IntN(5) {
				format, own := random.IntN(len(turns)), random.IntN(3)*100
				id := fmt.Sprint(format, "-", random.IntN(2))
				spent[id] += own
				want += int64(own)
				lines = append(lines, turns[format](id, spent[id], own))
			}
			if u := metered(totals, lines...).Usage(); u.Input.Or(-1) != want || u.Output.Or(-1) != want {
				t.Fatalf("%s\ngives %+v, want %d", strings.Join(lines, "\n"), u, want)
			}
		}
	}
}

func TestRunningTotals(t *testing.T) {
	result := func(tokens int, cost float64) string {
		return strings.Replace(turns[0]("s", tokens, 0), "{", fmt.Sprintf(`{"total_cost_usd":%v,`, cost), 1)
	}
	const failed = `{"type":"thread.started","thread_id":"t"}` + "\n" + `{"type":"turn.failed"}`
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"cost too":                 {[]string{result(100, 0.5), result(300, 1.5)}, "300 1.5"},
		"a count that began again": {[]string{result(300, 1.5), result(100, 0.5)}, "400 2"},
		"resumed after a failure":  {[]string{turns[2]("t", 100, 0), failed, turns[2]("t", 300, 0)}, "300 unknown"},
		"ending in a failure":      {[]string{turns[2]("t", 100, 0), failed}, "unknown unknown"},
		"two turns of one process": {
			[]string{turns[2]("t", 100, 0), `{"type":"turn.completed","usage":{"input_tokens":250,"output_tokens":250}}`}, "250 unknown",
		},
	} {
		if u := metered(nil, c.lines...).Usage(); fmt.Sprint(u.Input, " ", u.Cost) != c.want {
			t.Errorf("%s: got %v %v, want %s", name, u.Input, u.Cost, c.want)
		}
	}
}

func TestOnlyAnErrorThatStandsIsAFailure(t *testing.T) {
	const (
		claudeError  = `{"type":"result","subtype":"success","is_error":true,"session_id":"s","result":"overloaded","modelUsage":{}}`
		thread       = `{"type":"thread.started","thread_id":"t"}`
		retrying     = `{"type":"error","message":"Reconnecting"}`
		turnFailed   = `{"type":"turn.failed","error":{"message":"quota"}}`
		completed    = `{"type":"turn.completed","usage":{}}`
		geminiInit   = `{"type":"init","session_id":"g"}`
		geminiError  = `{"type":"error","severity":"error","message":"too many turns"}`
		geminiDone   = `{"type":"result","status":"success","stats":{}}`
		copilotError = `{"type":"session.error","data":{"message":"rate limit"}}`
	)
	for _, c := range [][]string{
		{"overloaded", claudeError},
		{"overloaded", claudeResult, claudeError, "bye"},
		{"error_max_turns", `{"type":"result","subtype":"error_max_turns","is_error":false}`},
		{"it gave no reason", `{"type":"result","is_error":true}`},
		{"quota", thread, retrying, turnFailed},
		{"quota", thread, completed, turnFailed},
		{"Reconnecting", thread, retrying},
		{"denied", `{"session_id":"g","error":{"type":"Error","message":"denied","code":41}}`},
		{"denied", `{"stats":{"models":{}},"error":"denied"}`},
		{"denied", geminiInit, `{"type":"result","status":"error","error":{"message":"denied"}}`},
		{"too many turns", geminiInit, geminiError, geminiDone},
		{"rate limit", copilotError, `{"type":"result","sessionId":"c","exitCode":1}`},
		{"rate limit", copilotError},

		{"", claudeError, claudeResult},
		{"", claudeError, thread, completed},
		{"", claudeInit, `{"type":"user","message":{"content":[{"type":"tool_result","is_error":true}]}}`, claudeResult},
		{"", thread, retrying, completed},
		{"", thread, turnFailed, thread, completed},
		{"", thread, `{"type":"item.completed","item":{"type":"error","message":"deprecated"}}`, completed},
		{"", geminiInit, `{"type":"error","severity":"warning","message":"slow"}`, geminiDone},
		{"", geminiInit, geminiError, `{"type":"message","role":"assistant","content":"done"}`, geminiDone},
		{"", geminiInit, `{"type":"tool_result","status":"error","error":{"message":"no file"}}`, geminiDone},
		{"", `{"stats":{"models":{}},"error":null}`},
		{"", copilotError, `{"type":"result","sessionId":"c","exitCode":0}`},
		{"", retrying, `{"error":{"message":"some other program's"}}`, `{"type":"result","status":"error"}`},
	} {
		m := metered(nil, c[1:]...)
		if answer, _ := m.Answer(); m.Failure() != c[0] || c[0] != "" && answer != "" {
			t.Errorf("%s\nfails with %q and answers %q, want %q", strings.Join(c[1:], "\n"), m.Failure(), answer, c[0])
		}
	}
}
