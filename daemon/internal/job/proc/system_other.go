//go:build !linux

package proc

import (
	"os"
	"syscall"
	"time"
)

const waitAll = 0

func executable() (string, error) { return os.Executable() }

// selfStopper uses SIGTTIN, which Go leaves alone. Unlike SIGSTOP, it does nothing where no shell could resume us.
func selfStopper() func() {
	return func() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGTTIN)
		time.Sleep(100 * time.Millisecond) // another thread may be the one to take it
	}
}
