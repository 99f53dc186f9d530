package session

import (
	"os"
	"slices"
	"strings"
)

// A process is one for good: its id alone may be given to another.
type process struct {
	PID int `json:"pid"`
	// Started is in the system's own units.
	Started int64 `json:"started"`
	// Boot and Space say since when, and where, that id has its meaning.
	Boot  string `json:"boot,omitzero"`
	Space string `json:"space,omitzero"`
}

// A processInfo is what the system says of a running process.
type processInfo struct {
	name    string
	parent  int
	started int64
}

// launchers stand between an agent and its hook, and last only as long as the hook.
var launchers = strings.Fields("sh bash dash ash zsh ksh mksh oksh yash csh tcsh fish pwsh busybox env timeout nice sudo")

// isLauncher allows for a version in the program's name, as in ksh93.
func isLauncher(name string) bool {
	return slices.Contains(launchers, strings.TrimRight(name, "0123456789.-"))
}

// agentProcess returns the nearest ancestor that is no launcher, or the zero process.
func agentProcess() process {
	for pid := os.Getppid(); pid > 0; {
		info, err := inspect(pid)
		if err != nil {
			break
		}
		if !isLauncher(info.name) {
			return identify(pid, info)
		}
		pid = info.parent
	}
	return process{}
}

func thisProcess() process {
	info, err := inspect(os.Getpid())
	if err != nil {
		return process{}
	}
	return identify(os.Getpid(), info)
}

func identify(pid int, info processInfo) process {
	boot, space := whereabouts()
	return process{PID: pid, Started: info.started, Boot: boot, Space: space}
}

// isRunning can't know for a process of another container.
func isRunning(p process) (running, known bool) {
	boot, space := whereabouts()
	switch {
	case p.PID == 0 || p.Space != space:
		return false, false
	case p.Boot != boot:
		return false, true
	}
	info, err := inspect(p.PID)
	return err == nil && info.started == p.Started, err == nil || os.IsNotExist(err)
}

func (p process) isDead() bool {
	running, known := system.isRunning(p)
	return known && !running
}
