package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const hasSubreaper = true

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// A family is the descendants of one step. While this process is a subreaper
// each orphan becomes its child, whatever group or session it has moved to.
type family struct {
	earlier     []int // children from before the step, such as the tee in `> >(tee log)`
	stopReaping func()
}

func adopt() (*family, error) {
	earlier, err := children()
	if err != nil {
		return nil, err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("can't keep track of its processes: %w", err)
	}
	return &family{earlier: earlier, stopReaping: func() {}}, nil
}

// watch reaps orphans as init would: a step may be waiting for one to vanish.
func (f *family) watch(leader int) {
	f.stopReaping = onSignal(syscall.SIGCHLD, func() {
		members, _ := f.members() // end reports a failure
		for _, pid := range members {
			if pid != leader {
				_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
			}
		}
	})
}

// end kills the family a generation at a time. It signals only children, whose
// ids can't pass to another process before we reap them.
func (f *family) end() error {
	f.stopReaping()
	defer func() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) }()
	for deadline := time.Now().Add(6 * grace); ; time.Sleep(time.Millisecond) {
		members, err := f.members()
		if err != nil || len(members) == 0 {
			return err
		}
		for _, pid := range members {
			err := unix.Kill(pid, unix.SIGKILL)
			reaped, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil)
			if reaped != pid && (errors.Is(err, unix.EPERM) || time.Now().After(deadline)) {
				return fmt.Errorf("it left process %d running, which can't be killed; stop that process", pid)
			}
		}
	}
}

func (f *family) members() ([]int, error) {
	all, err := children()
	return slices.DeleteFunc(all, func(pid int) bool { return slices.Contains(f.earlier, pid) }), err
}

func children() ([]int, error) {
	if !isChild(unix.P_ALL, 0) {
		return nil, nil
	}
	self, err := os.Readlink("/proc/self")
	if err != nil || self != strconv.Itoa(os.Getpid()) {
		return nil, errors.New("can't list its processes; mount /proc")
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, fmt.Errorf("can't list its processes: %w", err)
	}
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && isChild(unix.P_PID, pid) {
			pids = append(pids, pid)
		}
	}
	return pids, nil
}

// isChild asks the kernel, and reaps nothing.
func isChild(kind, id int) bool {
	var info unix.Siginfo
	return !errors.Is(unix.Waitid(kind, id, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}
