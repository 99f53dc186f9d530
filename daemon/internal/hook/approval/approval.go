// Package approval holds a command until someone approves or denies it.
//
//	secrets/approvals/<id>.json  the request, redacted, and then its decision
//	secrets/approvals/<id>.lock  locked by the asker for as long as it waits
//
// No server is involved. A decision goes only to the call that asked, and the
// files go with it, so there is nothing to present a second time.
package approval

import (
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// The limits.
const (
	DefaultTimeout = 2 * time.Minute
	MaxTimeout     = time.Hour
	MaxPending     = 64
	MaxCommand     = 64 << 10
	maxDir         = 4 << 10
)

// The refusals that a client can cause.
var (
	ErrInvalid    = errors.New("invalid request")
	ErrFull       = errors.New("too many commands are waiting for approval; ask again when some are decided")
	ErrNotPending = errors.New("no command with that id is waiting; it was decided, ran out of time or was withdrawn")
	ErrOwn        = errors.New("a command can't be approved by whoever asked to run it")
)

// A Request asks to run a command.
type Request struct {
	// By says who asks, in its Identity, Device, Scope and Source.
	By           audit.Event
	Command, Dir string
	// Timeout is how long to wait; zero is [DefaultTimeout].
	Timeout time.Duration
}

// Pending is a request as others see it. Its text is redacted, but not escaped for a terminal.
type Pending struct {
	ID          string    `json:"id"`
	Command     string    `json:"command"`
	Dir         string    `json:"cwd,omitzero"`
	Asker       string    `json:"asker"`
	RequestedAt time.Time `json:"requested_at"`
	ExpiresAt   time.Time `json:"expires_at"`
}

// A Reason is how a decision came about.
type Reason string

// The reasons. All but the first are denials.
const (
	Answered  Reason = "answered"
	TimedOut  Reason = "timeout"
	Withdrawn Reason = "withdrawn" // the asker stopped waiting
	Abandoned Reason = "abandoned" // the asker died
)

// A Decision ends a request. The zero value is a denial.
type Decision struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved"`
	Reason   Reason `json:"reason"`
	// By is who answered, if anyone did.
	By string `json:"by,omitzero"`
}

func (r Request) pending(now time.Time) (Pending, error) {
	switch {
	case strings.TrimSpace(r.Command) == "" || len(r.Command) > MaxCommand:
		return Pending{}, fmt.Errorf("%w: the command must be 1 to %d bytes", ErrInvalid, MaxCommand)
	case len(r.Dir) > maxDir:
		return Pending{}, fmt.Errorf("%w: the folder's name is over %d bytes", ErrInvalid, maxDir)
	case r.Timeout < 0 || r.Timeout > MaxTimeout:
		return Pending{}, fmt.Errorf("%w: the timeout must be positive and at most an hour", ErrInvalid)
	case r.By.Identity == "":
		return Pending{}, fmt.Errorf("%w: the asker has no identity", ErrInvalid)
	case r.Timeout == 0:
		r.Timeout = DefaultTimeout
	}
	shown := redact.String(r.Command)
	if syntax(shown) != syntax(r.Command) {
		return Pending{}, fmt.Errorf("%w: a secret in the command holds shell syntax, so nobody could see what they approve; "+
			"put it in a variable and write $NAME", ErrInvalid)
	}
	p := Pending{
		ID: "apr_" + strings.ToLower(rand.Text()[:12]), Command: shown, Dir: redact.String(r.Dir),
		Asker:       r.By.Identity,
		RequestedAt: now, ExpiresAt: now.Add(r.Timeout),
	}
	// The log would keep only the start of a larger one, and all that is approved must be on record.
	text, err := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	if err == nil && len(text) > audit.MaxDetail {
		err = fmt.Errorf("%w: as JSON it takes %d bytes, and the audit log keeps %d; send a shorter command",
			ErrInvalid, len(text), audit.MaxDetail)
	}
	return p, err
}

// syntax counts the characters with which a shell starts another command or redirects one.
// A plain $NAME or ${NAME} does neither.
func syntax(command string) (n int) {
	for _, c := range regexp.MustCompile(`\$(\w+|\{\w+\})`).ReplaceAllString(command, "") {
		if strings.ContainsRune("$`;|&<>(\n", c) {
			n++
		}
	}
	return n
}

// decisionEvent repeats only the command's start: the request's event has all of it.
func decisionEvent(by audit.Event, p Pending, d Decision) audit.Event {
	by.Action, by.Outcome = "exec.approval.deny", audit.Denied
	if d.Approved {
		by.Action, by.Outcome = "exec.approval.approve", audit.OK
	}
	by.Detail = map[string]any{"id": p.ID, "asker": p.Asker, "reason": d.Reason, "command": record.Clip(p.Command, 200)}
	return by
}
