package gateway

import (
	"testing"

	"github.com/go-json-experiment/json"
)

// A body is refused or gives a bounded number of calls, each of which can be answered under its id.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":"a","method":"health","params":{}}`))
	f.Add([]byte(` [{"jsonrpc":"2.0","id":1e400,"method":"m","params":[]},{"id":{}},7]`))
	f.Fuzz(func(t *testing.T, body []byte) {
		calls, batch, refusal := parse(body)
		if (refusal == nil) != (len(calls) > 0) || len(calls) > maxBatch || !batch && len(calls) > 1 {
			t.Fatalf("got %d calls and %v", len(calls), refusal)
		}
		for _, c := range calls {
			if _, err := json.Marshal(failure(c.ID, errNotACall)); err != nil {
				t.Errorf("no answer can carry the id %q: %v", c.ID, err)
			}
		}
	})
}
