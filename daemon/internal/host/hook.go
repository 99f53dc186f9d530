package host

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/hook/install"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/session"
)

// GenericHook names the hook of no agent in particular.
const GenericHook = hook.Generic

// The seconds that an agent's settings allow the hook.
const (
	HookTimeout    = hook.Timeout
	MinHookTimeout = hook.MinTimeout
	MaxHookTimeout = hook.MaxTimeout
)

// JudgeCall reads an agent's tool call, and returns an error to refuse it. Inside a job's sandbox it asks the job's host.
func JudgeCall(ctx context.Context, agentName string, stdin io.Reader, stdout io.Writer, timeout time.Duration) error {
	// An agent runs the tool if a signal ends its hook.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return hook.Run(ctx, hook.Options{
		Agent: agentName, Stdin: stdin, Stdout: stdout, Timeout: timeout, Socket: jobSocket(), Observe: observePlain,
	})
}

// RecordEvent reads any other event of an agent's, for the records of its turns and their trails.
func RecordEvent(ctx context.Context, agentName string, stdin io.Reader) {
	durable.OnLockWait = nil
	// A terminal that closes must not cost the session its end.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGHUP)
	err := hook.Report(ctx, hook.Options{
		Agent: agentName, Stdin: stdin, Timeout: hook.Timeout * time.Second, Socket: jobSocket(), Observe: observePlain,
	})
	if h := silentHost(); err != nil && h != nil {
		dir, _ := os.Getwd()
		h.loseEvent(session.Recorder{Home: h.Home}, agentName, dir, err)
	}
}

// jobSocket is where the job around this process listens, if there is one.
func jobSocket() string {
	if _, err := os.Lstat(sandbox.HookSocket); err == nil {
		return sandbox.HookSocket
	}
	return os.Getenv(hook.SocketEnv)
}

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
