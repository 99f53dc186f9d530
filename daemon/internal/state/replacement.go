package state

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"os"

	"github.com/countersign/countersign/daemon/durable"
)

const signingLock = "signing"

// ErrReplacing reports that the control plane may hold either of two keys for this host.
var ErrReplacing = errors.New("can't sign: the replacement of this host's key is unfinished; " +
	"`countersign enroll --replace-key` finishes it")

// HoldKey waits out a replacement of the key, and bars another until release.
// Any number of processes may hold it.
func (h Home) HoldKey() (release func(), err error) {
	lock, err := h.lockFile(signingLock)
	if err == nil {
		err = lock.RLock()
	}
	if err != nil {
		return nil, unwritable(err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// LockKey is the other side of [Home.HoldKey]. It fails if anyone holds the key.
func (h Home) LockKey() (release func(), ok bool) { return h.TryLock(signingLock) }

// Replacing reports whether a replacement has begun and not ended.
func (h Home) Replacing() bool {
	_, err := os.Lstat(h.replacementFile())
	return err == nil
}

// BeginReplacement returns the key that e names and the one to follow it, which
// is on disk and the same at each call. [Home.SigningKey] then gives no key until
// the enrolment names the new one, or [Home.DropReplacement] is called.
func (h Home) BeginReplacement(e *Enrolment) (old, next ed25519.PrivateKey, err error) {
	if old, err = h.enrolledKey(e); err != nil {
		return nil, nil, err
	}
	next, err = h.ensureKey(h.replacementFile())
	return old, next, err
}

// DropReplacement forgets a new key that is of no use.
func (h Home) DropReplacement() error {
	err := os.Remove(h.replacementFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return unwritable(err)
	}
	return durable.SyncDir(h.Secrets())
}
