package api

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
)

// A shape lists the members of an object, or of each object in a list, in canonical order.
type shape []member

type member struct {
	name       string
	mayBeEmpty bool
	shape
}

// freeText names the members that may hold any string. An empty one breaks no
// reader's types, and a poster may meet its first long after it was tested.
var freeText = strings.Fields(`task source submitted_by idempotency_key plan_summary planner_model planner_provider reference_mode
	repo ref runtime network worker_id actor_model critic_model provider phase outcome reasons test_cmd dir final_outcome`)

// shapes are those of the attestations, by their ver.
var shapes = func() map[string]shape {
	signed := record.Header{ExecSignature: new(record.Signature)}
	job := record.Record{Header: signed}
	job.Execution.Host.Policy = record.Known(make([]record.PolicyFile, 1))
	job.Execution.Workers = record.Known([]record.Worker{{Steps: record.Known(make([]record.Step, 1))}})
	anchor := record.Anchor{Header: signed}
	anchor.Execution.Host = job.Execution.Host

	var docs map[string]any
	if err := json.Unmarshal(jsonLine(map[string]any{record.VerExecution: job, record.VerAnchor: anchor}), &docs); err != nil {
		panic(err) // it was written just now
	}
	return map[string]shape{record.VerExecution: shapeOf(docs[record.VerExecution]), record.VerAnchor: shapeOf(docs[record.VerAnchor])}
}()

func shapeOf(value any) (s shape) {
	if list, ok := value.([]any); ok {
		value = list[0]
	}
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		s = append(s, member{name, slices.Contains(freeText, name), shapeOf(object[name])})
	}
	return s
}

// checkComplete refuses an attestation with a missing or null fact, or an empty one
// that has a set form. Parsing reads those as unknown, but the bytes are sealed for
// good, and whoever reads a record may rely on its schema.
func checkComplete(a *record.Attestation) error {
	if at, ok := shapes[a.Record.Ver].fills(jsontext.NewDecoder(bytes.NewBuffer(a.Doc.Bytes()))); !ok {
		return fmt.Errorf(`the member %q is missing, null or empty; write a fact that isn't known as "unknown", and sign again`, at)
	}
	return nil
}

// fills reads a value that is known to be canonical and to have no member
// outside s. If one of s is lacking, it returns a JSON pointer to that.
func (s shape) fills(dec *jsontext.Decoder) (pointer string, ok bool) {
	token, err := dec.ReadToken()
	switch token.Kind() {
	case '[':
		for i := 0; dec.PeekKind() != ']'; i++ {
			if at, ok := s.fills(dec); !ok {
				return fmt.Sprint("/", i, at), false
			}
		}
	case '{':
		for _, m := range s {
			name, err := dec.ReadToken()
			if err != nil || name.String() != m.name || !m.mayBeEmpty && bytes.HasPrefix(dec.UnreadBuffer(), []byte(`:""`)) {
				return "/" + m.name, false
			}
			if at, ok := m.fills(dec); !ok {
				return "/" + m.name + at, false
			}
		}
	default:
		return "", err == nil && token.Kind() != 'n'
	}
	_, err = dec.ReadToken() // the closing bracket
	return "", err == nil
}
