package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// Enter never returns in a process that was started as a sandbox's PID 1, and
// returns at once in any other. A program that uses this package calls it first.
func Enter() {
	if len(os.Args) != 1 || os.Args[0] != initName || os.Getpid() != 1 {
		return
	}
	// Signals go to the whole group, the command included. Ignoring them would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	daemon := os.NewFile(3, "daemon")
	attr := &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS}
	leader := proc.Lead(attr)
	pid, err := setUp(daemon, attr)
	if err != nil {
		_, _ = io.WriteString(daemon, err.Error())
		os.Exit(126)
	}
	_, _ = io.WriteString(daemon, ready)
	_ = daemon.Close()
	os.Exit(leader.Reap(pid))
}

// setUp returns the command's process id, or 0 when the plan has no command.
func setUp(daemon io.Reader, attr *syscall.SysProcAttr) (int, error) {
	var p plan
	if err := gob.NewDecoder(daemon).Decode(&p); err != nil {
		return 0, err
	}
	// Whatever the user's shell left open would lead back to the host's mounts.
	if err := unix.CloseRange(3, ^uint(0)>>1, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return 0, fmt.Errorf("closing inherited files: %w", err)
	}
	if err := mountAll(p); err != nil {
		return 0, err
	}
	if p.Network.Own {
		if err := setUpNetwork(p.Network); err != nil {
			return 0, err
		}
	}
	runtime.LockOSThread() // the next two settings are the thread's, and pass to its child
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	if !p.Network.Own && canShutAbstractSockets() { // a network namespace has its own
		if err := shutAbstractSockets(); err != nil {
			return 0, fmt.Errorf("shutting the host's abstract sockets with Landlock: %w", err)
		}
	}

	mapIDs(attr, p, syscall.SysProcIDMap{ContainerID: p.UID, Size: 1}, syscall.SysProcIDMap{ContainerID: p.GID, Size: 1})
	pid, err := syscall.ForkExec(p.Path, p.Args, &syscall.ProcAttr{Dir: p.Dir, Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr})
	switch {
	case p.Path == "" && errors.Is(err, syscall.ENOENT): // all but the command itself worked
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("starting %q in %q inside the sandbox: %w", p.Path, p.Dir, err)
	}
	return pid, nil
}

// canShutAbstractSockets reports whether this is Linux 6.12 or later, with Landlock on.
func canShutAbstractSockets() bool {
	const withScopes = 6
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && version >= withScopes
}

// shutAbstractSockets keeps the command from the host's sockets that have no path to hide, such as X11's.
func shutAbstractSockets() error {
	attr := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
	//nolint:gosec // x/sys has no wrapper
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno == 0 {
		_, _, errno = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0)
	}
	if errno != 0 {
		return errno
	}
	return nil
}
