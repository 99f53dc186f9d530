package host

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/hook/install"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
)

// HookSocket is where a hook inside a job's sandbox finds the host.
const HookSocket = sandbox.HookSocket

// PlanHook works out how to add the hook to an agent's settings: the user's or, if managed, the administrator's.
func (h *Host) PlanHook(ctx context.Context, agentName string, managed bool) (*install.Plan, error) {
	userHome, homeErr := os.UserHomeDir()
	dir, dirErr := os.Getwd()
	program, programErr := lastingProgramPath()
	if err := errors.Join(homeErr, dirErr, programErr); err != nil {
		return nil, err
	}
	return install.New(ctx, install.Options{
		Agent: agentName, Managed: managed, Timeout: hook.Timeout,
		Home: h.Home, UserHome: filepath.Clean(userHome), Dir: dir, Program: program,
	})
}

// An InstalledHook is what [Host.InstallHook] did, and what is left to do.
type InstalledHook = install.Result

// InstallHook carries a plan out. Policy files that have changed give a [GateError].
func (h *Host) InstallHook(ctx context.Context, plan *install.Plan) (InstalledHook, error) {
	result, err := plan.Apply(ctx)
	if _, failed := errors.AsType[install.GateError](err); failed {
		err = GateError{err}
	}
	return result, err
}

// lastingProgramPath prefers the name that we were started by: a package
// manager's link outlives the version that it leads to.
func lastingProgramPath() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	named, err := exec.LookPath(os.Args[0])
	if err == nil {
		named, err = filepath.Abs(named)
	}
	if err == nil && fspath.Real(named) == program {
		return named, nil
	}
	return program, nil
}

// A PendingApproval is a command that waits for a person's answer.
type PendingApproval = approval.Pending

// Approvals returns the commands that wait for a person's answer.
func (h *Host) Approvals() *approval.Store { return approval.Open(h.Home) }
