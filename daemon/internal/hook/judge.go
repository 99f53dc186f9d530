package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// ActionDenied is the audit event of a refusal.
const ActionDenied = "integrity.write.denied"

const (
	maxCalls = 1000
	// maxText is the most bytes kept of each text in an event or a reason.
	maxText = 2 << 10
	// A job may log freeEvents refusals and approvals, and then one a minute.
	freeEvents = 1000
	maxAsking  = 4
)

// A refusal says why a tool call may not go on.
type refusal struct {
	Cause   string `json:"cause"` // policy, gate, approval or error
	Reason  string `json:"reason"`
	Path    string `json:"path,omitzero"`
	Command string `json:"command,omitzero"`
}

func failure(err error) *refusal {
	return &refusal{Cause: "error", Reason: excerpt("refused, because the call can't be checked: " + err.Error())}
}

// A judge decides with the host's keys in reach: in the hook, or in the daemon for a sandbox.
type judge struct {
	home state.Home
	job  Job

	working, asking chan struct{}
	budget          *rate.Limiter
	unlogged        atomic.Int64
}

func newJudge(h state.Home, job Job) *judge {
	return &judge{
		home: h, job: job, budget: rate.NewLimiter(rate.Every(time.Minute), freeEvents),
		working: make(chan struct{}, 2*maxCallers), asking: make(chan struct{}, maxAsking),
	}
}

// answer returns the reason for a refusal, or "", and passes the event on. ctx has a deadline.
func (j *judge) answer(ctx context.Context, r request) (reason string) {
	if !r.OnlyEvent {
		reason = j.rule(ctx, r)
	}
	r.Event.Use.Refusal = reason
	if r.Event.Kind != "" && j.job.Observe != nil {
		j.job.Observe(ctx, r.Event)
	}
	return reason
}

// rule returns the reason for a refusal, which it logs, or "".
func (j *judge) rule(ctx context.Context, r request) string {
	refused := r.Refusal
	if refused == nil {
		var err error
		refused, err = j.consider(ctx, r)
		if err != nil {
			refused = failure(err)
		}
	}
	if refused == nil {
		return ""
	}
	reason := cmp.Or(excerpt(refused.Reason), "refused")
	if !j.budget.Allow() {
		j.unlogged.Add(1)
		return reason
	}
	detail := map[string]any{"reason": reason}
	for name, text := range map[string]string{"cause": refused.Cause, "tool": r.Tool, "path": refused.Path, "command": refused.Command} {
		if text != "" {
			detail[name] = excerpt(text)
		}
	}
	if err := j.log(r.Agent, detail); err != nil {
		reason += "\nThe audit log didn't take this refusal: " + err.Error()
	}
	return reason
}

func (j *judge) consider(ctx context.Context, r request) (*refusal, error) {
	if len(r.Calls) > maxCalls {
		return nil, errTooMany
	}
	select {
	case j.working <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	v, err := bounded(ctx, func() (v verdict, err error) {
		defer func() { <-j.working }() // not before, so that blocked work can't pile up
		settings, err := state.LoadSettings(j.home.ConfigFile())
		if err != nil {
			return v, err
		}
		dirs := []string{"."}
		for _, c := range r.Calls {
			dirs = append(dirs, c.Cwd)
		}
		gate := integrity.Recheck(ctx, j.home, dirs...)
		if gate.State == record.IntegrityFailed {
			reason := "refused: no tool may run until the operator has mended this; stop and tell them that " + gate.Err().Error()
			return verdict{refused: &refusal{Cause: "gate", Reason: reason, Path: gate.Problems[0].Path}}, nil
		}
		return decide(policy.Options{Home: j.home, Registry: gate.Registry, Config: settings, Env: j.job.Env}, r.Calls)
	})
	if err != nil || v.refused != nil {
		return v.refused, err
	}
	closed := slices.DeleteFunc(slices.Concat(v.edits, r.Edits), func(e edit) bool { return slices.Contains(j.job.Open, e.File.Path) })
	if refused := refuseEdits(ctx, r.question, closed); refused != nil {
		return refused, nil
	}
	for _, c := range v.asks {
		if err := j.approve(ctx, r.Agent, c); err != nil {
			reason := "refused: this command needs a person's approval, and " + err.Error()
			return &refusal{Cause: "approval", Reason: reason, Command: c.Command}, nil
		}
	}
	return nil, j.askPerson(r, closed)
}

// A verdict is what the policy says of a tool's calls.
type verdict struct {
	refused *refusal
	// With no refusal, asks are the calls that need approval, and edits what only a person can allow.
	asks  []policy.Call
	edits []edit
}

func decide(o policy.Options, calls []policy.Call) (v verdict, err error) {
	if len(calls) == 0 {
		return v, nil
	}
	p, err := policy.New(o)
	if err != nil {
		return v, err
	}
	for _, c := range calls {
		d := p.Decide(c)
		if d.Deny && d.Edits == nil {
			return verdict{refused: refusalOf(d, c.Command)}, nil
		}
		if d.Edits != nil {
			command := excerpt(c.Command)
			for _, file := range d.Edits {
				v.edits = append(v.edits, edit{file, command})
			}
		}
		if d.Ask {
			v.asks = append(v.asks, c)
		}
	}
	return v, nil
}

func refusalOf(d policy.Decision, command string) *refusal {
	return &refusal{Cause: "policy", Reason: d.Reason, Path: d.Path, Command: command}
}

// approve waits for a person, and returns nil only if they said yes.
func (j *judge) approve(ctx context.Context, agentName string, c policy.Call) error {
	select {
	case j.asking <- struct{}{}:
	default:
		return approval.ErrFull
	}
	deadline, _ := ctx.Deadline()
	d, err := bounded(ctx, func() (approval.Decision, error) {
		defer func() { <-j.asking }()
		if !j.budget.Allow() {
			return approval.Decision{}, errors.New("this job has asked too often; try again in a minute")
		}
		wait := max(time.Until(deadline)-time.Second, time.Millisecond)
		return approval.Open(j.home).Ask(ctx, approval.Request{By: j.event(agentName), Command: c.Command, Dir: c.Cwd, Timeout: wait})
	})
	switch {
	case err != nil:
		return fmt.Errorf("asking failed: %w", err)
	case d.Approved:
		return nil
	case d.Reason == approval.Answered:
		return errors.New("they denied it")
	}
	return errors.New("nobody answered in time; they can with `countersign approvals` while you try again")
}

// event says who acts. The agent's name is the caller's word, so only known ones are kept.
func (j *judge) event(name string) audit.Event {
	e := audit.ByOperator("", "", nil)
	if agent.Named(name) == nil {
		name = Generic
	}
	e.Identity, e.Source = "agent:"+name, "hook"
	if j.job.ID != "" {
		e.Scope = "job:" + j.job.ID
	}
	return e
}

func (j *judge) log(agentName string, detail map[string]any) error {
	return j.logAs(agentName, ActionDenied, audit.Denied, detail)
}

func (j *judge) logAs(agentName, action, outcome string, detail map[string]any) error {
	if j.job.ID != "" {
		detail["job_id"] = j.job.ID
	}
	skipped := j.unlogged.Swap(0)
	if skipped > 0 {
		detail["unlogged"] = skipped
	}
	e := j.event(agentName)
	e.Action, e.Outcome, e.Detail = action, outcome, detail
	ctx, cancel := context.WithTimeoutCause(context.Background(), logWait, errLate)
	defer cancel()
	_, err := bounded(ctx, func() (audit.Head, error) { return audit.Open(j.home.Audit()).Append(e) })
	if err != nil {
		j.unlogged.Add(skipped + 1)
	}
	return err
}

// excerpt redacts first, because half a secret is no longer known for one.
func excerpt(s string) string {
	return strings.ToValidUTF8(record.Shorten(redact.String(s), maxText), "")
}
