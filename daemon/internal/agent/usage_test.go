package agent

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	claudeInit   = `{"type":"system","subtype":"init","session_id":"s","model":"big"}` + "\n"
	claudeResult = `{"type":"result","subtype":"success","session_id":"s","result":"a \"}\" b","total_cost_usd":0.5,` +
		`"usage":{"input_tokens":1},"modelUsage":{"big":{"inputTokens":1,"cacheReadInputTokens":10,"outputTokens":2,"provider":"firstParty"},` +
		`"small":{"inputTokens":100,"outputTokens":20}}}`
	claudeWant = `big, small|anthropic|111|22|0.5|a "}" b`
	codexTurn  = `{"type":"thread.started","thread_id":"t"}
{"type":"item.completed","item":{"type":"agent_message","text":"done"}}
{"type":"turn.completed","usage":{"input_tokens":7,"cached_input_tokens":5,"output_tokens":3}}
`
	nothing = "unknown|unknown|unknown|unknown|unknown|"
)

func TestFormatsInAnyPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded
	for _, c := range [][2]string{
		{claudeResult, claudeWant},
		{"\ufeff" + claudeInit + claudeResult + "\r\n" + claudeResult, claudeWant},
		{"[" + strings.TrimSpace(claudeInit) + "," + claudeResult + "]", claudeWant},
		{"{ \"open\n  {{ text\n" + claudeResult + "\nbye }", claudeWant},
		{"it printed " + claudeResult, nothing},
		{claudeInit, "big|unknown|unknown|unknown|unknown|"},
		{strings.Replace(claudeResult, `"result":`, `"is_error":true,"result":`, 1), "big, small|anthropic|111|22|0.5|"},
		{codexTurn + strings.Replace(codexTurn, `"t"`, `"u"`, 1), "unknown|unknown|14|6|unknown|done"},
		{codexTurn + `{"type":"thread.started"}` + "\n" + `{"type":"turn.failed"}`, nothing},
		{"Loaded.\n{\r\n  \"response\": \"hi\",\r\n  \"stats\": {\"models\": {\"g\": {\"tokens\":\r\n" +
			"  {\"prompt\": 9, \"candidates\": 2, \"thoughts\": 3}}}}\r\n}", "g|unknown|9|5|unknown|hi"},
		{`{"type":"init","session_id":"s","model":"g"}
{"type":"message","role":"user","content":"task"}
{"type":"message","role":"assistant","content":"h"}
{"type":"message","role":"assistant","content":"i"}
{"type":"result","status":"success","stats":{"input_tokens":9,"output_tokens":2,"total_tokens":14}}`, "g|unknown|9|5|unknown|hi"},
	} {
		for range 20 {
			var m Meter
			for rest := []byte(c[0]); len(rest) > 0; {
				n, _ := m.Write(rest[:1+random.IntN(len(rest))])
				rest = rest[n:]
			}
			u := m.Usage()
			answer, _ := m.Answer()
			if got := fmt.Sprintf("%v|%v|%v|%v|%v|%s", u.Models.Text(), u.Providers.Text(), u.Input, u.Output, u.Cost, answer); got != c[1] {
				t.Fatalf("%s\ngot %s, want %s", c[0], got, c[1])
			}
		}
	}
}

func TestAnAbsurdFigureSpoilsOnlyItself(t *testing.T) {
	for _, value := range []string{"-1", "1e999", "9007199254740993", `"NaN"`, "null", "{}"} {
		var m Meter
		_, _ = fmt.Fprintf(&m, `{"type":"result","total_cost_usd":%s,"modelUsage":{"m":{"inputTokens":%[1]s,"outputTokens":2}}}`, value)
		if u := m.Usage(); u.Input.IsKnown() || u.Cost.IsKnown() || u.Output.Or(0) != 2 {
			t.Errorf("%s: %+v", value, u)
		}
	}
}

func TestAHugeObjectIsSkipped(t *testing.T) {
	var m Meter
	_, _ = m.Write([]byte(`{"a":"` + strings.Repeat("x", 2*maxObject) + "\"}\n" + codexTurn))
	if m.Usage().Input.Or(0) != 7 || cap(m.splitter.object) >= 2*maxObject {
		t.Errorf("%+v, holding %d bytes", m.Usage(), cap(m.splitter.object))
	}
}
