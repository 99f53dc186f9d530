package hook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrNoSession reports that a test was asked of a job, which runs its guard itself.
var ErrNoSession = errors.New("`countersign test` can't run inside a job, whose guard runs when its agent has ended; " +
	"until then, run the tests' own command")

// A TestCall is `countersign test` inside a session. Nothing in it chooses what is tested, or how.
type TestCall struct {
	// Top is the caller's work tree, which must be the session's.
	Top  string `json:"top"`
	JSON bool   `json:"json"`
	// Stdout and Stderr are the caller's.
	Stdout io.Writer `json:"-"`
	Stderr io.Writer `json:"-"`
}

// A testReply is some output, or the end of a test.
type testReply struct {
	Stdout    []byte `json:"stdout,omitzero"`
	Stderr    []byte `json:"stderr,omitzero"`
	Exit      *int   `json:"exit,omitzero"`
	NoSession bool   `json:"no_session,omitzero"`
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

// serveTest runs a test for as long as its caller stays, and reads.
func (s *Server) serveTest(ctx context.Context, conn net.Conn, call TestCall) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var writing sync.Mutex
	send := func(r testReply) error {
		writing.Lock()
		defer writing.Unlock()
		_ = conn.SetWriteDeadline(time.Now().Add(readWait))
		err := json.MarshalWrite(conn, r)
		if err != nil {
			_ = conn.Close()
		}
		return err
	}
	if s.judge.job.Test == nil {
		_ = send(testReply{NoSession: true})
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	call.Stdout = writerFunc(func(p []byte) error { return send(testReply{Stdout: p}) })
	call.Stderr = writerFunc(func(p []byte) error { return send(testReply{Stderr: p}) })
	_ = send(testReply{Exit: new(s.judge.job.Test(ctx, call))})
}

// InJob reports whether a job or a session listens at socket.
func InJob(socket string) bool { return isListening(socket) }

// AskTest has the session at socket run its guard, and returns the exit code.
func AskTest(socket string, call TestCall) (code int, err error) {
	var conn net.Conn
	err = withAddress(socket, func(address string) (err error) {
		conn, err = net.DialTimeout("unix", address, answerWait)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("`countersign run` didn't answer: %w", err)
	}
	defer conn.Close()
	if err := json.MarshalEncode(jsontext.NewEncoder(conn, jsontext.AllowInvalidUTF8(true)), map[string]TestCall{"test": call}); err != nil {
		return 0, fmt.Errorf("`countersign run` didn't answer: %w", err)
	}
	for replies := jsontext.NewDecoder(conn); ; {
		var r testReply
		switch err := json.UnmarshalDecode(replies, &r); {
		case err != nil:
			return 0, fmt.Errorf("`countersign run` went away before the test's result: %w", err)
		case r.NoSession:
			return 0, ErrNoSession
		case r.Exit != nil:
			return *r.Exit, nil
		}
		_, _ = call.Stdout.Write(r.Stdout) // a reader that has gone, as in `| head`, doesn't end the test
		_, _ = call.Stderr.Write(r.Stderr)
	}
}
