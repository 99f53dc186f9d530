package integrity

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// The audit events of this package.
const (
	ActionInit   = "integrity.init"
	ActionUpdate = "integrity.update"
	ActionVerify = "integrity.verify"
)

// Event returns the audit event of a result that has problems. by says who checked.
func (r Result) Event(by audit.Event, roots Roots) audit.Event {
	detail := map[string]any{"mode": "enforce", "problem_count": len(r.Problems), "problems": clipList(r.Problems)}
	by.Action, by.Outcome, by.Detail = ActionVerify, audit.Failed, detail
	if r.State == record.IntegrityWarn {
		by.Outcome, detail["mode"] = audit.Warn, "warn"
	}
	_, detail["policy_hash"] = Policy(r.Files, roots)
	if r.Registry != nil {
		detail["registry_digest"] = r.Registry.Digest()
	}
	return by
}

// Audit logs a result as by, if it has problems.
func Audit(h state.Home, by audit.Event, r Result) error {
	if len(r.Problems) == 0 {
		return nil
	}
	_, err := audit.Open(h.Audit()).Append(r.Event(by, RootsOf(h, "")))
	return err
}

// Logged is an init or update as the audit log has it.
type Logged struct {
	Action string `json:"action"`
	Seq    int64  `json:"seq"`
	// Digest is the [Registry.Digest] that it led to; kurahi's events have none.
	Digest string `json:"registry_digest"`
}

// lastLogged returns the newest init or update that succeeded, or nil.
func lastLogged(h state.Home) (*Logged, error) {
	e, err := audit.Last(h.Audit(), "integrity.", changesRegistry)
	if e == nil || err != nil {
		return nil, err
	}
	return logged(*e), nil
}

// LoggedIn returns the init or update that a line of the log records as done, or nil.
func LoggedIn(line []byte) *Logged {
	if e, ok := audit.Match(line, "integrity."); ok && changesRegistry(e) {
		return logged(e)
	}
	return nil
}

func logged(e audit.Entry) *Logged {
	var detail struct {
		Digest string `json:"registry_digest"`
	}
	_ = json.Unmarshal(e.Detail, &detail, jsontext.AllowInvalidUTF8(true)) // other writers' details have other shapes
	return &Logged{e.Action, e.Seq, detail.Digest}
}

func changesRegistry(e audit.Entry) bool {
	return e.Outcome == audit.OK && (e.Action == ActionInit || e.Action == ActionUpdate)
}

// clipList returns as much of the start of a list as an event has room for, so
// that the log never clips the digests beside it.
func clipList[T any](list []T) []T {
	room := audit.MaxDetail / 4
	for i, item := range list {
		text, _ := json.Marshal(item, jsontext.AllowInvalidUTF8(true))
		room -= len(text) + 1
		if room < 0 {
			return list[:i]
		}
	}
	return list
}
