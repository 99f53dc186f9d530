// Package proc starts every process of a job, and sees that none outlives its step.
package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// grace is how long a process may take to end after it is asked to.
const grace = 5 * time.Second

// A Launcher starts a prepared command. The agent, the guard and git all start
// through one, so it is the place to confine them. Nil starts them as they are.
// One that is given a controlling terminal puts a [Leader] over the command, with ExtraFiles after two files of its own.
type Launcher func(*exec.Cmd) error

func (l Launcher) start(cmd *exec.Cmd) error {
	switch {
	case l != nil:
		return l(cmd)
	case cmd.SysProcAttr.Setctty:
		return startLed(cmd)
	}
	return cmd.Start()
}

// Getenv returns the value that a process with env would find.
func Getenv(env []string, name string) string {
	for _, v := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

// A Command is a program to run. Nil streams are the null device.
type Command struct {
	Argv           []string
	Dir            string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Call runs a tool to its end, out of reach of the terminal's signals. Calls may overlap.
func (l Launcher) Call(ctx context.Context, c Command) error {
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Env = c.Dir, c.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = grace
	if err := l.start(cmd); err != nil {
		return err
	}
	return cmd.Wait()
}

// A Step is a program that may start anything: an agent or a guard.
type Step struct {
	Argv []string
	Dir  string
	Env  []string
	// Stdin is handed to the program itself. Nil is the null device.
	Stdin *os.File
	// Stdout and Stderr are written from two goroutines. With a nil Stderr both
	// streams go to Stdout, in the order written.
	Stdout, Stderr io.Writer
	// Screen is the terminal that Stdout ends on, if any. When Stdin is a terminal
	// too, the program gets a terminal of its own, relayed to these.
	Screen *os.File
	// Beside lets this process start others while the step runs. Only a sandbox then ends what has left the step's group.
	Beside bool
	// Foreground makes it the user's own program: it gets the keyboard's signals, and they don't end the step.
	// Without it, a step that runs Beside others has nothing to do with the terminal.
	Foreground bool
}

// An Exit is how a step ended.
type Exit struct {
	Code   int            // -1 when a signal ended it
	Signal syscall.Signal // 0 when it exited
	// Interrupted is set when the context ended first, or Ctrl-C ended the program.
	Interrupted bool
}

// Supervise runs a step and then kills whatever it left running. An error means
// that the step didn't start, or that some process of it may still be alive.
//
// Unless [Step.Beside] is set, every child that this process gains meanwhile is taken
// to be the step's, so nothing else may start one until Supervise returns.
func (l Launcher) Supervise(ctx context.Context, s Step) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{Code: -1, Interrupted: true}, nil
	}
	// Linux sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd := exec.Command(s.Argv[0], s.Argv[1:]...) //nolint:noctx // wait ends it, gently first
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.Dir, s.Env, attributes()
	streams, err := connect(cmd, s)
	if err != nil {
		return Exit{}, err
	}
	defer streams.close()
	var family keeper = noKeeper{}
	if !s.Beside {
		family, err = adopt()
		if err != nil {
			return Exit{}, err
		}
	}
	if err := l.start(cmd); err != nil {
		return Exit{}, errors.Join(err, family.end())
	}
	family.watch(cmd.Process.Pid)
	endSharing := streams.shareSignals(cmd, s)
	err = wait(ctx, cmd)
	endSharing()
	if ownGroup(cmd) {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group is usually empty
	}
	if err := errors.Join(err, family.end()); err != nil {
		return Exit{}, err
	}
	exit := Exit{Code: cmd.ProcessState.ExitCode()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Signal = status.Signal()
	}
	exit.Interrupted = ctx.Err() != nil || exit.Signal == syscall.SIGINT || exit.Code == 128+int(syscall.SIGINT)
	return exit, nil
}

// A keeper keeps track of a step's descendants, and ends them.
type keeper interface {
	watch(leader int)
	end() error
}

type noKeeper struct{}

func (noKeeper) watch(int)  {}
func (noKeeper) end() error { return nil }

func ownGroup(cmd *exec.Cmd) bool { return cmd.SysProcAttr.Setpgid || cmd.SysProcAttr.Setsid }

// wait waits for cmd, and ends it once the context is done.
func wait(ctx context.Context, cmd *exec.Cmd) error {
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	var ask, force <-chan time.Time
	for cancelled := ctx.Done(); ; {
		select {
		case err := <-done:
			if cmd.ProcessState != nil {
				return nil
			}
			return err
		case <-cancelled:
			cancelled, ask, force = nil, time.After(0), time.After(grace)
			if !ownGroup(cmd) {
				// In our group it has had the terminal's Ctrl-C too: let it act on that.
				ask = time.After(grace / 2)
			}
		case <-ask:
			send(cmd, syscall.SIGTERM)
			send(cmd, syscall.SIGCONT) // a stopped step can't act on it
		case <-force:
			send(cmd, syscall.SIGKILL)
		}
	}
}
