package hook

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A connection carries one request, on one line, and one reply or, for a test, a stream of them.

const (
	maxCallers = 8
	readWait   = 5 * time.Second
	// maxAddress is what a Unix socket's address holds on every system.
	maxAddress = 103
)

// A reply passes a call only by saying so.
type reply struct {
	Pass   bool   `json:"pass"`
	Reason string `json:"reason,omitzero"`
}

// A Server decides for the hooks of one job or session, and takes its requests for a test.
type Server struct {
	// Path is the socket's.
	Path string

	// short is a folder that was made for the socket, if the given one's path is too long.
	short    string
	judge    *judge
	listener *net.UnixListener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// A Job is the work that a judge decides for. Outside `run` it has no ID.
type Job struct {
	ID  string
	Env []string
	// Open are the real paths of the policy files that it may change.
	Open []string
	// Observe, unless nil, takes the agent's events.
	Observe Observer
	// Test, unless nil, runs the guard for a caller inside, and returns the caller's exit code.
	Test func(context.Context, TestCall) int
}

// Listen serves decisions on a socket in dir, which it makes.
func Listen(h state.Home, dir string, job Job) (*Server, error) {
	if err := durable.MkdirAll(dir); err != nil {
		return nil, err
	}
	s := &Server{Path: filepath.Join(dir, "hook.sock"), judge: newJudge(h, job)}
	if len(s.Path) > maxAddress && runtime.GOOS != "linux" { // which alone has a short name for any folder
		short, err := os.MkdirTemp("/tmp", "countersign-")
		if err != nil {
			return nil, fmt.Errorf("%s is too long for a socket's address, and %w; give KOLO_HOME a shorter path", s.Path, err)
		}
		s.short, s.Path = short, filepath.Join(short, "hook.sock")
	}
	err := withAddress(s.Path, func(address string) (err error) {
		s.listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("can't open the hook's socket in %s: %w", dir, err)
	}
	s.listener.SetUnlinkOnClose(false) // its address may no longer lead to it
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	for range maxCallers {
		s.workers.Go(func() {
			for ctx.Err() == nil {
				if conn, err := s.listener.Accept(); err == nil {
					s.serve(ctx, conn)
				} else if !errors.Is(err, net.ErrClosed) {
					time.Sleep(100 * time.Millisecond) // out of descriptors, for now
				}
			}
		})
	}
	return s, nil
}

// withAddress calls use with a name for path that fits a socket's address.
func withAddress(path string, use func(address string) error) error {
	if len(path) <= maxAddress {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Close refuses the calls that wait, logs how many refusals went unlogged, and
// removes the socket. It may be called again.
func (s *Server) Close() error {
	s.stop()
	if err := s.listener.Close(); errors.Is(err, net.ErrClosed) {
		return nil
	}
	s.workers.Wait()
	// Withdrawn approvals are logged before the job's end is.
	ctx, cancel := context.WithTimeout(context.Background(), logWait)
	defer cancel()
	for range maxAsking {
		select {
		case s.judge.asking <- struct{}{}:
		case <-ctx.Done():
		}
	}
	var err error
	if s.judge.unlogged.Load() > 0 {
		err = s.judge.log(Generic, map[string]any{"cause": "flood", "reason": "some of this job's refusals were only counted"})
	}
	if removeErr := os.Remove(s.Path); !errors.Is(removeErr, os.ErrNotExist) {
		err = errors.Join(err, removeErr)
	}
	if s.short != "" {
		err = errors.Join(err, os.Remove(s.short))
	}
	return err
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(readWait))
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var r struct {
		request `json:",inline"`
		Test    *TestCall `json:"test"`
	}
	line, err := bufio.NewReader(io.LimitReader(conn, maxPayload)).ReadBytes('\n')
	if err == nil {
		err = decode(line, &r)
	}
	if err != nil {
		r.request = request{Refusal: failure(fmt.Errorf("the request is malformed, late or too large: %w", err))}
	} else if r.Test != nil {
		s.serveTest(ctx, conn, *r.Test)
		return
	}
	call, cancel := context.WithTimeoutCause(ctx, time.Duration(min(max(r.WaitMS, 0), MaxTimeout*1000))*time.Millisecond, errLate)
	defer cancel()
	_ = conn.SetReadDeadline(time.Time{})
	go func() { // a hook that has gone leaves no approval waiting
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	reason, err := bounded(context.WithoutCancel(call), func() (string, error) { return s.judge.answer(call, r.request), nil })
	if err != nil {
		reason = failure(err).Reason
	}
	_ = conn.SetWriteDeadline(time.Now().Add(readWait))
	_ = json.MarshalWrite(conn, reply{reason == "", reason}, jsontext.AllowInvalidUTF8(true)) // without it the hook refuses
}

// ask returns the daemon's reason for a refusal, or "". ctx has a deadline.
func ask(ctx context.Context, socket string, r request) (string, error) {
	deadline, _ := ctx.Deadline()
	r.WaitMS = time.Until(deadline).Milliseconds()
	line, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return "", err
	}
	var got reply
	err = withAddress(socket, func(address string) error {
		conn, err := net.DialTimeout("unix", address, answerWait)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(deadline.Add(answerWait))
		defer context.AfterFunc(ctx, func() {
			if errors.Is(ctx.Err(), context.Canceled) {
				_ = conn.Close()
			}
		})()
		if _, err := conn.Write(append(line, '\n')); err != nil {
			return err
		}
		return json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(conn, maxPayload)), &got)
	})
	switch {
	case err != nil:
		return "", fmt.Errorf("`countersign run` didn't answer: %w", err)
	case !got.Pass && got.Reason == "":
		return "", errors.New("`countersign run` gave no decision")
	}
	return got.Reason, nil
}
