package dashboard

import (
	"flag"
	"os"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

var update = flag.Bool("update", false, "write static/verifier/kinds.js again")

const kindsPreamble = `// Code generated from shared/record by "go test ./functions/dashboard -update". DO NOT EDIT.

/** @type {{[ver: string]: {hostSigned: boolean, shape: import("./shape.js").Shape}}} */
export const KINDS = `

func TestTheBrowserKnowsEveryKindAndMember(t *testing.T) {
	kinds := map[string]any{}
	for _, kind := range record.Kinds() {
		kinds[kind.Ver] = map[string]any{"hostSigned": kind.HostSigned, "shape": recordtest.Shape(kind.Root())}
	}
	table, err := json.Marshal(kinds, jsontext.WithIndent("  "), json.Deterministic(true))
	if err != nil {
		t.Fatal(err)
	}
	const path = "static/verifier/kinds.js"
	want := kindsPreamble + string(table) + ";\n"
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (%v); run go test ./functions/dashboard -update", path, err)
	}
}
