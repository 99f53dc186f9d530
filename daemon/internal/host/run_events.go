package host

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
)

// Anything in the sandbox can write to the socket, so there are limits, which no person at a prompt comes near.
const (
	// Each start or end of a turn or of a session costs a look at the tree, and may add a record to the chain.
	freeBoundaries, boundaryEvery = 200, 5 * time.Second
	freeToolEvents, toolEvery     = 5000, 50 * time.Millisecond
	maxSessions                   = 100
	maxEventWrites                = 1000
	maxEventPath                  = 4096
	// eventTimeout bounds git's work for one event.
	eventTimeout = 10 * time.Minute
)

var boundaries = []agent.EventKind{agent.SessionStarted, agent.TurnStarted, agent.TurnEnded, agent.SubagentEnded, agent.SessionEnded}

// An eventAllowance is how much more one agent may report.
type eventAllowance struct {
	boundaries, tools *rate.Limiter
	sessions          map[[2]string]bool
	dropped           int
}

func newEventAllowance() eventAllowance {
	return eventAllowance{
		boundaries: rate.NewLimiter(rate.Every(boundaryEvery), freeBoundaries),
		tools:      rate.NewLimiter(rate.Every(toolEvery), freeToolEvents),
		sessions:   map[[2]string]bool{},
	}
}

// admit returns an event cut to size, and false for one that is malformed or past a limit.
func (a *eventAllowance) admit(e agent.Event) (agent.Event, bool) {
	limiter := a.boundaries
	isTool := e.Kind == agent.ToolStarted || e.Kind == agent.ToolEnded
	if isTool {
		limiter = a.tools
	}
	session := [2]string{e.Agent, e.Session}
	sound := agent.Named(e.Agent) != nil && len(e.Session) <= record.MaxName && max(len(e.Cwd), len(e.Transcript)) <= maxEventPath
	sound = sound && (isTool || slices.Contains(boundaries, e.Kind) && (e.Subagent == "" || e.Kind == agent.SubagentEnded))
	if !sound || !a.sessions[session] && len(a.sessions) >= maxSessions || !limiter.Allow() {
		a.dropped++
		return e, false
	}
	a.sessions[session] = true
	for _, name := range []*string{&e.Subagent, &e.Model, &e.Use.ID, &e.Use.Tool, &e.Use.Outcome} {
		*name = record.Clip(*name, record.MaxName)
	}
	if !slices.Contains([]string{record.TurnFinished, record.TurnInterrupted, record.TurnFailed}, e.Ending) {
		e.Ending = ""
	}
	e.Use.Writes = slices.DeleteFunc(e.Use.Writes[:min(len(e.Use.Writes), maxEventWrites)], func(path string) bool {
		return len(path) > maxEventPath
	})
	return e, true
}

// observeEvent takes in what the agent says over the socket.
func (w *wrapped) observeEvent(ctx context.Context, e agent.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || w.recorder.Run == nil {
		return
	}
	e, ok := w.allowance.admit(e)
	if !ok {
		return
	}
	// A hook that hangs up must not cut a check short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eventTimeout)
	defer cancel()
	w.reporter = agent.Named(e.Agent)
	switch e.Kind {
	case agent.SessionEnded: // we see its end for ourselves, and so what it does after saying this
		w.quitting = append(w.quitting[:min(len(w.quitting), maxSessions)], e)
		return
	case agent.TurnStarted: // it went on in another session
		for _, end := range w.quitting {
			w.record(ctx, end)
		}
		w.quitting = nil
	default:
	}
	w.record(ctx, e)
}

func (w *wrapped) record(ctx context.Context, e agent.Event) {
	if w.observe(ctx, w.recorder, e) {
		select {
		case w.due <- struct{}{}:
		default:
		}
	}
}

func (w *wrapped) noteDropped() {
	if w.allowance.dropped == 0 {
		return
	}
	w.Notef("left out %s that came too fast or made no sense; the files of those turns are in later records",
		escape.Count(w.allowance.dropped, "event"))
	e := operator()
	e.Action, e.Outcome, e.Detail = actionDropped, audit.Warn, map[string]any{"job_id": w.id, "count": w.allowance.dropped}
	if _, err := w.AuditLog().Append(e); err != nil {
		w.Notef("the audit log didn't take that: %v", err)
	}
}
