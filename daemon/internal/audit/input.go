package audit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// MaxInput is the most bytes of JSON that another program may give for one event.
const MaxInput = 1 << 20

// ParseEvent reads an event that another program wants logged.
func ParseEvent(text []byte) (Event, error) {
	var in struct {
		Event
		Detail jsontext.Value `json:"detail"`
	}
	if err := record.Decode(text, &in); err != nil {
		return Event{}, fmt.Errorf("%w (an event has action, and may have outcome, identity, device, scope, source and detail)",
			cmp.Or(saved.Misplaced(text), err))
	}
	if in.Action == "" {
		return Event{}, errors.New(`an event needs an "action", such as "deploy.start"`)
	}
	// The gate and the verifier act on these.
	if strings.HasPrefix(in.Action, "audit.") || in.Action == "integrity.init" || in.Action == "integrity.update" {
		return Event{}, fmt.Errorf("only countersign itself logs %.60q; choose another action", in.Action)
	}
	e := in.Event
	e.Outcome, e.Source = cmp.Or(e.Outcome, record.Unknown), cmp.Or(e.Source, "audit.append")
	if in.Detail != nil {
		e.Detail = in.Detail
	}
	_, err := e.members()
	return e, err
}
