//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

const supported = false

func start(*exec.Cmd, plan) error { return errors.ErrUnsupported }

// Enter does nothing where there is no sandbox.
func Enter() {}
