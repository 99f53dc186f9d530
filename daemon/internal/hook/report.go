package hook

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/countersign/countersign/daemon/internal/agent"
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
		return readEvent(o.Agent, text)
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

// readEvent completes what the agent's own reader gives.
func readEvent(agentName string, text []byte) (agent.Event, error) {
	known := agent.Named(agentName)
	if known == nil {
		return agent.Event{}, nil
	}
	return known.ReadEvent(text)
}

func isListening(socket string) bool {
	_, err := os.Lstat(socket)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}
