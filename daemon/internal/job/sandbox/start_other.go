//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"

	"github.com/countersign/countersign/daemon/internal/job/sandbox/network"
)

const supported = false

func start(*exec.Cmd, plan, *network.Step) error { return errors.ErrUnsupported }

func canShutAbstractSockets() bool { return false }

// Enter does nothing where there is no sandbox.
func Enter() {}
