package agent

import (
	"reflect"
	"testing"
)

// What a meter reads doesn't depend on how the output arrives, and a record can hold it.
func FuzzMeter(f *testing.F) {
	f.Add(claudeInit+claudeResult, uint(7))
	f.Add(codexTurn, uint(60))
	f.Add(`{"response":"hi","stats":{"models":{"g":{"tokens":{"prompt":9,"candidates":2}}}}}`+"\n"+
		`{"type":"result","status":"success","stats":{"input_tokens":9,"output_tokens":2,"total_tokens":14}}`, uint(1))
	f.Fuzz(func(t *testing.T, output string, cut uint) {
		var whole, pieces Meter
		cut %= uint(len(output) + 1)
		_, _ = whole.Write([]byte(output))
		_, _ = pieces.Write([]byte(output[:cut]))
		_, _ = pieces.Write([]byte(output[cut:]))
		u, v := whole.Usage(), pieces.Usage()
		if !reflect.DeepEqual(u, v) {
			t.Errorf("whole it gives %+v, and in two pieces %+v", u, v)
		}
		in, out, cost := u.Input.Or(0), u.Output.Or(0), u.Cost.Or(0)
		if min(in, out) < 0 || max(in, out) > MaxTokens || !(cost >= 0 && cost <= MaxCost) || len(u.Models) > maxNames {
			t.Errorf("absurd figures: %+v", u)
		}
	})
}
