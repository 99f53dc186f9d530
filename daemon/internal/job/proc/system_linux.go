package proc

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const waitAll = unix.WALL

// executable still works after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// selfStopper returns a function that does what SIGTSTP does now, before Go handles it, and returns once this
// process goes on. Unlike SIGSTOP, that is nothing where the signal is ignored or no shell could resume us.
func selfStopper() func() {
	original := swapStopAction(nil)
	return func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		handler := swapStopAction(original)
		_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
		swapStopAction(handler)
	}
}

// An action has room for the kernel's struct sigaction, which is only kept and put back.
type action [8]uint64

func swapStopAction(next *action) *action {
	const maskSize = 8
	old := new(action)
	//nolint:gosec // x/sys has no wrapper
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
	return old
}
