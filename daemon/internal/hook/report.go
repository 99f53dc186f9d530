package hook

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// SocketEnv names the socket of a job that has no sandbox, so that its agent's hooks report to the job and not as a session of their own.
const SocketEnv = "COUNTERSIGN_HOOK_SOCKET"

// An Observer takes in an agent's event. It accounts for its own failures.
type Observer func(context.Context, agent.Event)

// Report hands the event on stdin to the job around the agent, if there is one, and otherwise to [Options.Observe].
func Report(ctx context.Context, o Options) error {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout*4/5-answerWait, errLate)
	defer cancel()
	e, err := bounded(ctx, func() (agent.Event, error) {
		text, err := saved.ReadAll(o.Stdin, maxPayload)
		if err != nil {
			return agent.Event{}, err
		}
		return readEvent(o.Agent, text, nil)
	})
	switch {
	case err != nil:
		return fmt.Errorf("stdin can't be read as the JSON object of an event: %w", err)
	case e.Kind == "":
		return nil
	case isListening(o.Socket):
		_, err = ask(ctx, o.Socket, request{Agent: o.Agent, Event: e, OnlyEvent: true})
		return err
	}
	o.Observe(ctx, e)
	return nil
}

// readEvent completes what the agent's own reader gives. calls are the payload's, if it has been translated already.
func readEvent(agentName string, text []byte, calls []policy.Call) (agent.Event, error) {
	known := agent.Named(agentName)
	if known == nil {
		return agent.Event{}, nil
	}
	e, err := known.ReadEvent(text)
	if err != nil || e.Kind != agent.ToolStarted && e.Kind != agent.ToolEnded {
		return e, err
	}
	if e.Kind == agent.ToolEnded {
		dir, _ := os.Getwd() // the payload names its own
		r, _ := translate(agentName, text, dir)
		calls = r.Calls // a call that can't be translated has no target, and still counts
	}
	e.Use.Target, e.Use.Writes = targetOf(calls)
	if len(calls) == 0 {
		e.Use.Target = urlOf(agentName, text)
	}
	if e.Use.ID == "" {
		e.Use.Payload = fmt.Sprintf("%.8x", sha256.Sum256(text))
	}
	return e, nil
}

// urlOf returns the address that a tool fetches, if it is given one.
func urlOf(agentName string, text []byte) string {
	c := agent.Call{Agent: agentName}
	_ = readPayload(text, &c) // without its input, a call names none
	args, _ := argumentsOf(c.Input)
	return record.Clip(strings.Join(args.texts("url"), "\n"), maxTarget)
}

func isListening(socket string) bool {
	_, err := os.Lstat(socket)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}
