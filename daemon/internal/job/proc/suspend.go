package proc

import (
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

// suspension stops the running step along with this process. Go never gives
// a signal back once it has handled it, so the handler stays between steps too.
var suspension struct {
	sync.Mutex
	start sync.Once
	pause func() (resume func())
}

// whenSuspended has pause called before Ctrl-Z stops this process, and its result after `fg` or `bg`.
func whenSuspended(pause func() (resume func())) {
	s := &suspension
	s.start.Do(func() {
		stopSelf := selfStopper()
		onSignal(syscall.SIGTSTP, func() {
			s.Lock()
			defer s.Unlock()
			if s.pause != nil {
				defer s.pause()()
			}
			stopSelf()
		})
	})
	s.Lock()
	defer s.Unlock()
	s.pause = pause
}

// shareSignals has the terminal's signals reach a started step, until end is called.
func (s *streams) shareSignals(cmd *exec.Cmd, step Step) (end func()) {
	if step.Beside && !step.Foreground {
		return func() {}
	}
	ends := []func(){s.suspendTogether(cmd)}
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT} {
		// In our own group it hears the terminal itself.
		if step.Foreground && ownGroup(cmd) && !signal.Ignored(sig) {
			ends = append(ends, onSignal(sig, func() { send(cmd, sig) }))
		}
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

// suspendTogether makes a started step and this process stop and go on as one, until end is called.
func (s *streams) suspendTogether(cmd *exec.Cmd) (end func()) {
	whenSuspended(func() func() {
		switch {
		case s.tty != nil: // the step has stopped already
			s.tty.giveBack()
		case ownGroup(cmd): // or else the terminal has told it too
			send(cmd, syscall.SIGSTOP)
		}
		return func() {
			if s.tty != nil {
				s.tty.takeInForeground()
			}
			send(cmd, syscall.SIGCONT)
		}
	})
	if s.tty != nil {
		go s.tty.follow()
	}
	return func() { whenSuspended(nil) }
}

func send(cmd *exec.Cmd, sig syscall.Signal) {
	if ownGroup(cmd) {
		_ = syscall.Kill(-cmd.Process.Pid, sig)
	} else {
		_ = cmd.Process.Signal(sig)
	}
}
