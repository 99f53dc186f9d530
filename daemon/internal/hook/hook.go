// Package hook answers a coding agent that asks whether a tool call may go on.
// The agents run the tool when a hook crashes or is late, so every failure here
// is a refusal, and every wait has an end.
package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/saved"
)

// Generic stands for any program that is not a known agent. It has a payload of its own.
const Generic = "generic"

const (
	// Timeout is the seconds that an agent is told to wait for the hook.
	Timeout = 60
	// MinTimeout and MaxTimeout bound [Options.Timeout], in seconds.
	MinTimeout, MaxTimeout = 10, 3600

	maxPayload = 16 << 20
	// logWait is how long a refusal waits for the audit log, and answerWait
	// how long the hook waits for the daemon, after the time to decide is up.
	logWait, answerWait = 2 * time.Second, 3 * time.Second
)

var (
	errLate     = errors.New("time ran out")
	errTooLarge = fmt.Errorf("the call is larger than %d MiB; split it", maxPayload>>20)
	errTooMany  = fmt.Errorf("it names more than %d paths; split it", maxCalls)
)

// Options describe one call of the hook.
type Options struct {
	// Agent is the name of one, or [Generic].
	Agent  string
	Stdin  io.Reader
	Stdout io.Writer
	// Timeout is how long the agent waits. Run returns within four fifths of it.
	Timeout time.Duration
	// Socket is where a daemon's [Server] is asked, if anything is there.
	Socket string
	// Observe takes the agent's events when nothing is.
	Observe Observer
}

// A request is one tool call. It is also what goes over the socket.
type request struct {
	Agent string        `json:"agent"`
	Tool  string        `json:"tool"`
	Calls []policy.Call `json:"calls"`
	// Refusal is one that the hook has made already, and only needs logging.
	Refusal *refusal `json:"refusal,omitzero"`
	// Edits are those that the hook sees from inside a sandbox. Only the job knows which files are open.
	Edits []edit `json:"edits,omitzero"`
	// Event is the call as an event or, with OnlyEvent, another one that needs no decision.
	Event     agent.Event `json:"event,omitzero"`
	OnlyEvent bool        `json:"only_event,omitzero"`
	// WaitMS is the time left to decide.
	WaitMS int64 `json:"wait_ms"`

	// question never goes over the socket, so a job asks nobody.
	question question
}

// Run judges the tool call on stdin. An error is a refusal: the caller prints it
// to stderr as plain text and exits 2, which every agent obeys.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout*4/5-answerWait, errLate)
	defer cancel()
	r := receive(ctx, o)
	reason, err := bounded(context.WithoutCancel(ctx), func() (string, error) { return answer(ctx, o, r) })
	if err != nil {
		reason = failure(err).Reason
	}
	if reason == "" {
		return nil
	}
	if a := agent.Named(r.Agent); a != nil && a.Hook.Refusal != nil {
		_ = json.MarshalWrite(o.Stdout, a.Hook.Refusal(reason), json.Deterministic(true))
	}
	return errors.New(reason)
}

// receive reads the payload. One that can't be read comes back refused.
func receive(ctx context.Context, o Options) request {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout/6, errors.New("stdin wasn't closed in time"))
	defer cancel()
	r, err := bounded(ctx, func() (request, error) {
		text, err := saved.ReadAll(o.Stdin, maxPayload)
		if errors.Is(err, saved.ErrTooLarge) {
			err = errTooLarge
		}
		dir, dirErr := os.Getwd()
		if err := errors.Join(err, dirErr); err != nil {
			return request{}, err
		}
		r, err := translate(o.Agent, text, dir)
		r.Event, _ = readEvent(r.Agent, text, r.Calls) // what can't be read has been refused
		r.question = question{agent.Named(r.Agent), text, o.Stdout}
		return r, err
	})
	if r.Agent == "" {
		r.Agent = o.Agent
	}
	if err != nil {
		r.Calls, r.Refusal = nil, failure(err)
	}
	return r
}

// answer returns the reason for a refusal, or "".
func answer(ctx context.Context, o Options, r request) (string, error) {
	h, err := state.Locate()
	if !isListening(o.Socket) {
		if err != nil {
			return "", err
		}
		return newJudge(h, Job{Env: os.Environ(), Observe: o.Observe}).answer(ctx, r), nil
	}
	if err == nil && r.Refusal == nil {
		inside, err := bounded(ctx, func() (verdict, error) { return judgeInside(h, r.Calls), nil })
		r.Refusal, r.Edits = inside.refused, inside.edits
		if err != nil {
			r.Refusal = failure(err)
		}
	}
	return ask(ctx, o.Socket, r)
}

// judgeInside applies the policy to the sandbox's own view, whose /tmp and home
// may hold links that the daemon can't see. It can only add a refusal, so it
// does without the key, and leaves unreadable files for the daemon to report.
func judgeInside(h state.Home, calls []policy.Call) verdict {
	if len(calls) == 0 {
		return verdict{}
	}
	settings, _ := state.LoadSettings(h.ConfigFile())
	v, _ := decide(policy.Options{Home: h, Registry: integrity.Unverified(h), Config: settings, Env: os.Environ()}, calls)
	return v
}

// bounded runs work, and turns a panic or the end of ctx into an error. Work
// that is blocked in the kernel is left behind.
func bounded[T any](ctx context.Context, work func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		defer func() {
			if p := recover(); p != nil {
				o.err = fmt.Errorf("internal error: %v", p)
			}
			done <- o
		}()
		o.value, o.err = work()
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}
