package git

import (
	"errors"
	"os"
	"syscall"
)

// ErrBusy reports a work tree in which another job is running.
var ErrBusy = errors.New("another job is running in this work tree, and each would sign the other's files; " +
	"wait for it, or give this one a work tree of its own with `git worktree add`")

// lock claims the work tree until [Repo.Close], or the end of this process. It locks the git
// folder itself, so that it holds between hosts that share the tree and leaves no file.
func (r *Repo) lock() (err error) {
	r.locked, err = os.Open(r.gitDir)
	if err != nil {
		return err
	}
	// A file system that has no such locks is no reason to refuse every job.
	if errors.Is(syscall.Flock(int(r.locked.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		r.Close()
		return ErrBusy
	}
	return nil
}

// Close lets another job have the work tree.
func (r *Repo) Close() {
	if r != nil && r.locked != nil {
		_ = r.locked.Close()
	}
	if r != nil && r.ownScratch {
		_ = os.RemoveAll(r.scratch)
	}
}
