package cli

import "errors"

// Exit codes. An error that carries none is exitUsage.
const (
	exitFailed = 1 // a check or the job failed
	exitUsage  = 2 // usage, settings or an unreachable server
	exitGate   = 3 // the integrity gate
)

// An exitError ends the program with a code. With a nil err it prints nothing.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// failed marks err, which may be nil if all is said, as a failed check or job.
func failed(err error) error { return &exitError{exitFailed, err} }

// exitCode returns the code with which err ends the program.
func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	if err != nil {
		return exitUsage
	}
	return 0
}
