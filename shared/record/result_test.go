package record

import (
	"os"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestEachEndingHasItsOutcomeAndCause(t *testing.T) {
	text, err := os.ReadFile("testdata/results.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []struct {
		Name   string `json:"name"`
		Result Result `json:"result"`
		Record Record `json:"record"`
	}
	if err := json.Unmarshal(text, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors {
		got := v.Record.Result()
		if got != v.Result || got.Is(JobFailed) != (v.Result.Cause != "") {
			t.Errorf("%s: got %+v, want %+v", v.Name, got, v.Result)
		}
	}
}
