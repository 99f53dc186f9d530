package proc

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// glance is how often we look whether we are in the foreground again, since `fg` tells a running job nothing.
const glance = 50 * time.Millisecond

// A terminal is a step's own, and the user's that it is relayed to. The user's
// goes raw, so that Ctrl-C and Ctrl-Z mean whatever the step has made them mean.
type terminal struct {
	keyboard, screen, inner *os.File
	stops                   *os.File // gets a byte from the [Leader] when the step stops

	mu     sync.Mutex
	before *term.State // the keyboard's modes, while we have it raw
	closed bool
}

func isTerminal(f *os.File) bool { return f != nil && term.IsTerminal(int(f.Fd())) }

func inForeground(tty *os.File) bool {
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err != nil || group == syscall.Getpgrp()
}

// terminal gives the step a terminal of its own.
func (s *streams) terminal(cmd *exec.Cmd, step Step) error {
	outer, inner, err := pty.Open()
	if err != nil {
		return fmt.Errorf("can't open a terminal for it: %w", err)
	}
	s.own(outer, inner)
	stops, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	s.own(stops, theirs)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = inner, inner, inner, []*os.File{theirs}
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	if step.Stderr != nil && !isTerminal(os.Stderr) {
		cmd.Stderr, err = s.pipe(step.Stderr)
		if err != nil {
			return err
		}
	}
	t := &terminal{keyboard: step.Stdin, screen: step.Screen, inner: inner, stops: stops}
	s.tty = t
	t.takeInForeground()
	s.cleanups = append(s.cleanups, t.close, onSignal(syscall.SIGWINCH, t.resize), onSignal(syscall.SIGCONT, t.takeInForeground))
	s.relays.Go(func() { s.relay(outer, step.Stdout, maxBuffered) })
	// Not waited for: it may be blocked writing to a program that never read.
	go s.relay(step.Stdin, outer, 0)
	return nil
}

func (t *terminal) resize() { _ = pty.InheritSize(t.screen, t.inner) } // a terminal may have no size

// takeInForeground makes the keyboard raw and passes the size on: now, or after `bg` as soon as `fg` follows.
func (t *terminal) takeInForeground() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return
	}
	if !inForeground(t.keyboard) {
		time.AfterFunc(glance, t.takeInForeground)
		return
	}
	// After a SIGSTOP we had no chance to give it back, and the shell has reset it.
	if before, _ := term.MakeRaw(int(t.keyboard.Fd())); t.before == nil {
		t.before = before
	}
	t.resize()
}

// giveBack restores the keyboard's modes.
func (t *terminal) giveBack() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.before != nil && inForeground(t.keyboard) {
		_ = term.Restore(int(t.keyboard.Fd()), t.before)
	}
	t.before = nil
}

func (t *terminal) close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.giveBack()
}

// follow stops our own group whenever the step stops, as the user's terminal would have.
func (t *terminal) follow() {
	for report := make([]byte, 1); ; {
		if _, err := t.stops.Read(report); err != nil {
			return
		}
		time.Sleep(glance) // for its last words to reach the screen before the shell's prompt
		t.giveBack()
		_ = syscall.Kill(0, syscall.SIGTSTP)
	}
}
