// Package home owns the layout of KOLO_HOME, the host's key and its enrolment.
package home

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

// Locate returns KOLO_HOME, or ~/.kolo when that isn't set.
func Locate() (Home, error) {
	dir := os.Getenv("KOLO_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return Home{}, errors.New("neither KOLO_HOME nor HOME is set; set KOLO_HOME to a folder for this host's state")
		}
		dir = filepath.Join(user, ".kolo")
	}
	dir, err := filepath.Abs(dir)
	return Home{dir}, err
}

// ConfigFile returns the path of the host's settings.
func (h Home) ConfigFile() string { return filepath.Join(h.Dir, "config.json5") }

// Secrets returns the folder of the host's keys and token.
func (h Home) Secrets() string { return filepath.Join(h.Dir, "secrets") }

// HasSecrets reports whether that folder exists, as it does on an enrolled host.
func (h Home) HasSecrets() bool {
	_, err := os.Stat(h.Secrets())
	return err == nil
}

// Spool returns the folder of attestations that aren't acknowledged yet.
func (h Home) Spool() string { return filepath.Join(h.Dir, "spool") }

// Jobs returns the folder that holds one folder for each job.
func (h Home) Jobs() string { return filepath.Join(h.Dir, "jobs") }

// Audit returns the folder of the audit log.
func (h Home) Audit() string { return filepath.Join(h.Dir, "audit") }

// Integrity returns the folder of the registry of policy files.
func (h Home) Integrity() string { return filepath.Join(h.Dir, "integrity") }

// Lock waits for the named lock. The kernel releases it when its process dies.
func (h Home) Lock(name string) (unlock func(), err error) {
	lock, err := h.lockFile(name)
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return nil, unwritable(err)
	}
	return func() { _ = lock.Unlock() }, nil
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
	dir := filepath.Join(h.Dir, "locks")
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
