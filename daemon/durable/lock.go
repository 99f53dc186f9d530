//go:build unix

package durable

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// OnLockWait, unless nil, is told when a lock has not come within a second. A program sets it once, at its start.
var OnLockWait func(path string)

// lastSuspended is a holder that has been waited for in vain, so that the next lock doesn't wait for it again.
var lastSuspended atomic.Int64

// A SuspendedError reports a lock that won't come, since the process that holds it is stopped.
type SuspendedError struct {
	Path string
	PID  int
}

func (e *SuspendedError) Error() string {
	return fmt.Sprintf("process %d is suspended, and holds the lock on %s; resume it with `fg` or `kill -CONT %[1]d`, or end it",
		e.PID, e.Path)
}

// LockFile is [Lock] for an exclusive lock on a file that serves nothing else, which it makes if need be.
func LockFile(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return Lock(f, syscall.LOCK_EX)
}

// Lock waits for the kernel's lock on f, for as long as its holder is at work. It takes f over, and closes it.
func Lock(f *os.File, how int) (unlock func(), err error) {
	unlock = func() {
		_ = flock(f, syscall.LOCK_UN) // a child that is starting may share the descriptor
		_ = f.Close()
	}
	if flock(f, how|syscall.LOCK_NB) == nil {
		return unlock, nil
	}
	if pid := int(lastSuspended.Load()); pid != 0 && pid == suspendedHolder(f) {
		return nil, errors.Join(&SuspendedError{f.Name(), pid}, f.Close())
	}
	locked := make(chan error, 1)
	go func() { locked <- flock(f, how) }()
	for seconds, suspended := 1, 0; ; seconds++ {
		select {
		case err := <-locked:
			if err != nil {
				return nil, errors.Join(fmt.Errorf("locking %s: %w", f.Name(), err), f.Close())
			}
			return unlock, nil
		case <-time.After(time.Second):
		}
		if seconds == 1 && OnLockWait != nil {
			OnLockWait(f.Name())
		}
		earlier := suspended
		suspended = suspendedHolder(f)
		if suspended != 0 && suspended == earlier {
			lastSuspended.Store(int64(suspended))
			go func(release func()) {
				<-locked
				release()
			}(unlock)
			return nil, &SuspendedError{f.Name(), suspended}
		}
	}
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
