package proc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// leaderName is the argv[0] under which this program leads the session of a step that has no sandbox.
	leaderName = "countersign-session"
	// stopsFD is where a leader finds the pipe of [terminal.follow]. The two before it are the launcher's.
	stopsFD = 5
)

// A Leader stands to a step that has a terminal of its own as a shell does. The kernel drops Ctrl-Z for
// a process group with no parent in its session, so the step can't lead that session itself.
// A nil Leader is that of a step with no terminal.
type Leader struct {
	stops   *os.File
	signals chan os.Signal
}

// Lead has attr start the step in the foreground of this process's terminal. It returns nil if there is none.
func Lead(attr *syscall.SysProcAttr) *Leader {
	if group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP); err != nil || group != syscall.Getpgrp() {
		return nil
	}
	attr.Foreground, attr.Ctty = true, 0
	syscall.CloseOnExec(stopsFD)
	l := &Leader{os.NewFile(stopsFD, "stops"), make(chan os.Signal, 8)}
	signal.Notify(l.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGCONT)
	return l
}

// Reap waits for the step, collecting orphans meanwhile, and returns its status as shells do.
// A leader also passes signals on to the step, and reports each time that it stops.
func (l *Leader) Reap(step int) int {
	options := waitAll
	if l != nil {
		options |= syscall.WUNTRACED
		go func() {
			for sig := range l.signals {
				_ = syscall.Kill(-step, sig.(syscall.Signal))
			}
		}()
	}
	for step != 0 {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, options, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 126
		case pid != step:
		case status.Signaled():
			return 128 + int(status.Signal())
		case status.Exited():
			return status.ExitStatus()
		case l != nil:
			_, _ = l.stops.Write([]byte{0})
		}
	}
	return 0
}

// Enter never returns in a process that was started to lead a session, and
// returns at once in any other. A program that gives steps a terminal calls it first.
func Enter() {
	if len(os.Args) < 3 || os.Args[0] != leaderName {
		return
	}
	runtime.LockOSThread() // for the parent-death signal
	const failuresFD = 3
	syscall.CloseOnExec(failuresFD)
	failures, attr := os.NewFile(failuresFD, "failures"), attributes()
	leader := Lead(attr)
	step, err := syscall.ForkExec(os.Args[1], os.Args[2:], &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	if err != nil {
		fmt.Fprintf(failures, "starting %s: %v", os.Args[1], err)
		os.Exit(126)
	}
	_ = failures.Close()
	status := leader.Reap(step)
	_ = syscall.Kill(-step, syscall.SIGKILL) // the group is usually empty
	os.Exit(status)
}

// startLed starts cmd under this program as its leader.
func startLed(cmd *exec.Cmd) error {
	self, err := executable()
	if err := cmp.Or(cmd.Err, err); err != nil {
		return err
	}
	failures, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer failures.Close()
	cmd.Args = append([]string{leaderName, cmd.Path}, cmd.Args...)
	cmd.Path, cmd.ExtraFiles = self, append([]*os.File{theirs, nil}, cmd.ExtraFiles...)
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return err
	}
	if failure, _ := io.ReadAll(failures); len(failure) > 0 {
		_ = cmd.Wait()
		return errors.New(string(failure))
	}
	return nil
}
