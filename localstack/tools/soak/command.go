package main

import (
	"bytes"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A command is one that hosts run under faults.
type command struct {
	// fine lists the exit codes that a fault can explain.
	fine []int
	// A fault in kills says how far into a usual run the next process dies.
	kills trap[float64]
	// wanted has workers choose this command, while a fault waits for it.
	wanted   atomic.Bool
	lastTook atomic.Int64
	runs     atomic.Int64
}

func newCommands() map[string]*command {
	// Only sync and check may say that something must wait. Exit 1 would be a refusal or a false alarm.
	commands := map[string]*command{
		"attest": {fine: []int{0}}, "run": {fine: []int{0}}, "hook": {fine: []int{0}}, "sync": {fine: []int{0, 2}}, "check": {fine: []int{0, 2}},
	}
	for _, c := range commands {
		c.kills = make(trap[float64])
	}
	return commands
}

// run returns the whole lines that cmd printed before it ended or was killed.
func (c *command) run(cmd *exec.Cmd) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.runs.Add(1)
	start := time.Now()
	s, doomed := c.kills.pass()
	if doomed {
		delay := min(time.Duration(c.lastTook.Load()), time.Second)
		defer time.AfterFunc(time.Duration(s.fault*float64(delay)), func() { _ = cmd.Process.Kill() }).Stop()
	}
	err := cmd.Wait()
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	killed := doomed && status.Signaled() && status.Signal() == syscall.SIGKILL
	if doomed {
		s.struck <- killed
	}
	lines := stdout.Bytes()[:bytes.LastIndexByte(stdout.Bytes(), '\n')+1]
	if killed {
		return lines, nil
	}
	c.lastTook.Store(int64(time.Since(start)))
	// After the rotation, a fault may keep a host from the new key. It then says that it couldn't check its receipt.
	unchecked := cmd.ProcessState.ExitCode() == 2 && strings.Contains(stderr.String(), "has not pinned, and can't pin")
	if !unchecked && !slices.Contains(c.fine, cmd.ProcessState.ExitCode()) {
		return lines, commandError(cmd, errors.Join(errors.New("no fault explains this"), err), stderr.String()+stdout.String())
	}
	return lines, nil
}
