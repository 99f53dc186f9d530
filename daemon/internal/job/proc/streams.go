package proc

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxBuffered is more than a pipe or a terminal holds.
const maxBuffered = 4 << 20

// streams relays a step's input and output. It doesn't wait for end of file,
// which never comes when a process outside the step holds a pipe open.
type streams struct {
	stopped, stop *os.File // closing stop makes stopped readable
	relays        sync.WaitGroup
	cleanups      []func()
	tty           *terminal // nil unless the step has one of its own
}

func connect(cmd *exec.Cmd, step Step) (*streams, error) {
	stopped, stop, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &streams{stopped: stopped, stop: stop}
	s.own(stopped)
	if isTerminal(step.Stdin) && isTerminal(step.Screen) && inForeground(step.Stdin) {
		err = s.terminal(cmd, step)
	} else {
		err = s.pipes(cmd, step)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) own(files ...*os.File) {
	for _, f := range files {
		s.cleanups = append(s.cleanups, func() { _ = f.Close() })
	}
}

func (s *streams) pipes(cmd *exec.Cmd, step Step) (err error) {
	if step.Stdin != nil {
		cmd.Stdin = step.Stdin
	}
	// Only the foreground group may read a terminal, as a password prompt does, so
	// the step stays in ours. Without a subreaper that loses track of its children.
	cmd.SysProcAttr.Setpgid = true
	if tty, err := os.Open("/dev/tty"); err == nil {
		s.own(tty)
		cmd.SysProcAttr.Setpgid = (!hasSubreaper || step.Beside) && !isTerminal(step.Stdin)
	}
	cmd.Stdout, err = s.pipe(step.Stdout)
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if step.Stderr != nil {
		cmd.Stderr, err = s.pipe(step.Stderr)
	}
	return err
}

func (s *streams) pipe(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.own(r, w)
	s.relays.Go(func() { s.relay(r, to, maxBuffered) })
	return w, nil
}

// relay copies until the step has ended, and then at most rest bytes that are
// already waiting.
func (s *streams) relay(from *os.File, to io.Writer, rest int) {
	control, err := s.stopped.SyscallConn()
	if err != nil {
		return
	}
	source, buf := int(from.Fd()), make([]byte, 64<<10)
	for {
		var readable, ended bool
		if control.Control(func(stopped uintptr) { readable, ended, err = awaitEither(source, int(stopped)) }) != nil {
			return
		}
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || !readable || ended && rest <= 0 {
			return
		}
		if s.tty != nil && from == s.tty.keyboard && !inForeground(from) { // what is typed is the shell's
			time.Sleep(glance)
			continue
		}
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		_, _ = to.Write(buf[:n]) // keep reading, or the step would block
		if ended {
			rest -= n
		}
	}
}

// awaitEither waits until a or b can be read. It uses select because macOS can't
// poll a terminal, and several sets because one holds only the first 1,024 descriptors.
func awaitEither(a, b int) (aReady, bReady bool, err error) {
	const per = 1024
	sets := make([]unix.FdSet, max(a, b)/per+1)
	sets[a/per].Set(a % per)
	sets[b/per].Set(b % per)
	_, err = unix.Select(max(a, b)+1, &sets[0], nil, nil, nil)
	return sets[a/per].IsSet(a % per), sets[b/per].IsSet(b % per), err
}

func (s *streams) close() {
	_ = s.stop.Close()
	s.relays.Wait()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// onSignal calls handle after each sig, until stop is called.
func onSignal(sig os.Signal, handle func()) (stop func()) {
	signals, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, sig)
	go func() {
		defer close(done)
		for range signals {
			handle()
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
		<-done
	}
}
