package audit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// MaxInput is the most bytes of JSON that another program may give for one event.
const MaxInput = 1 << 20

// ownActions are those that the host logs itself; one that ends in a dot is a family. Its checks act on some, and a reader believes all.
var ownActions = []string{
	"audit.", "integrity.", "host.", "org.", "witness.", "gateway.", "device.pair.", "device.token.", "exec.approval.",
	"job.start", "job.end", "job.trail.", "job.refile", "job.set-aside", "turn.end", "turn.failure",
	"session.start", "session.end", "session.events.", "config.load", "config.change", "rpc.call", "http.401", "http.403",
}

// isOwn goes by what a reader would see, so case, spaces and invisible characters make no other action.
func isOwn(action string) bool {
	plain := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || !unicode.IsGraphic(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, action)
	return slices.ContainsFunc(ownActions, func(own string) bool {
		return plain == own || strings.HasSuffix(own, ".") && strings.HasPrefix(plain, own)
	})
}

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
	if isOwn(in.Action) {
		return Event{}, fmt.Errorf("only countersign itself logs %.60q; choose another action, such as one that starts with "+
			"your program's name", in.Action)
	}
	e := in.Event
	e.Outcome, e.Source = cmp.Or(e.Outcome, record.Unknown), cmp.Or(e.Source, "audit.append")
	if in.Detail != nil {
		e.Detail = in.Detail
	}
	_, err := e.members()
	return e, err
}
