package session

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// zombie is SZOMB of sys/proc.h.
const zombie = 5

// inspect gives fs.ErrNotExist for a process that has ended, even if its parent has yet to notice.
func inspect(pid int) (processInfo, error) {
	if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return processInfo{}, fs.ErrNotExist
	}
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processInfo{}, err
	}
	if info.Proc.P_stat == zombie {
		return processInfo{}, fs.ErrNotExist
	}
	name := unix.ByteSliceToString(info.Proc.P_comm[:])
	return processInfo{name: name, parent: int(info.Eproc.Ppid), started: info.Proc.P_starttime.Nano()}, nil
}

// whereabouts has nothing to add: a start is a date here, and there is one space of ids.
func whereabouts() (boot, space string) { return "", "" }
