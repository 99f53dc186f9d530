// Package state owns KOLO_HOME: its layout, the host's settings, its key and its enrolment.
package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/daemon/durable"
)

// A Home is the folder that holds a host's state. Its parts are made when they
// are first written.
type Home struct{ Dir string }

// HomeOf returns the home that a user has by default.
func HomeOf(userHome string) Home { return Home{filepath.Join(userHome, ".kolo")} }

// Locate returns KOLO_HOME, or ~/.kolo when that isn't set.
func Locate() (Home, error) {
	dir := os.Getenv("KOLO_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return Home{}, errors.New("neither KOLO_HOME nor HOME is set; set KOLO_HOME to a folder for this host's state")
		}
		dir = HomeOf(user).Dir
	}
	dir, err := filepath.Abs(dir)
	return Home{dir}, err
}

// HasSecrets reports whether that folder exists, as it does on an enrolled host.
func (h Home) HasSecrets() bool {
	_, err := os.Stat(h.Secrets())
	return err == nil
}

// Lock waits for the named lock, unless its holder is suspended. The kernel releases it when its process dies.
func (h Home) Lock(name string) (unlock func(), err error) {
	dir := h.Path(locks)
	err = durable.MkdirAll(dir)
	if err == nil {
		unlock, err = durable.LockFile(filepath.Join(dir, name))
	}
	if err != nil {
		return nil, unwritable(err)
	}
	return unlock, nil
}

// TryLock takes the named lock if it can do so at once.
func (h Home) TryLock(name string) (unlock func(), ok bool) {
	lock, err := h.lockFile(name)
	if err != nil {
		return nil, false
	}
	ok, _ = lock.TryLock()
	return func() { _ = lock.Unlock() }, ok
}

func (h Home) lockFile(name string) (*flock.Flock, error) {
	dir := h.Path(locks)
	return flock.New(filepath.Join(dir, name)), durable.MkdirAll(dir)
}

func unwritable(err error) error { return fmt.Errorf("can't write this host's state: %w", err) }

func (h Home) writeSecret(path string, data []byte) error {
	err := durable.MkdirAll(h.Secrets())
	if err == nil {
		err = os.Chmod(h.Secrets(), 0o700) // someone else may have made the folder
	}
	if err == nil {
		err = durable.WriteFile(path, data)
	}
	if err != nil {
		return unwritable(err)
	}
	return nil
}
