package console

import "errors"

// Exit codes. An error that carries none is ExitUsage.
const (
	ExitFailed = 1 // a check or the job failed
	ExitUsage  = 2 // usage, settings or an unreachable server
	ExitGate   = 3 // the integrity gate
)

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

// Exit returns an error that ends the program with code. With a nil err it prints nothing.
func Exit(code int, err error) error { return &exitError{code, err} }

// Failed marks err, which may be nil if all is said, as a failed check or job.
func Failed(err error) error { return Exit(ExitFailed, err) }

// ExitCode returns the code with which err ends the program.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	if err != nil {
		return ExitUsage
	}
	return 0
}
