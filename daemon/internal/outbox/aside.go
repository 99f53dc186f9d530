package outbox

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/daemon/durable"
)

// SetAside moves jobs' attestations out of the spool into a new folder, which it
// returns. The host forgets them, so they can be attested under another key.
func (o *Outbox) SetAside(jobIDs []string) (dir string, err error) {
	unlock, err := o.home.Lock(storeLock)
	if err != nil {
		return "", err
	}
	defer unlock()
	dir, err = o.newAsideDir()
	if err != nil {
		return "", err
	}
	for _, id := range jobIDs {
		if err := o.moveOut(id, filepath.Join(dir, id+".json")); err != nil {
			return dir, err
		}
	}
	return dir, durable.SyncDir(dir)
}

// moveOut puts a sound copy at aside if there is one, and loses neither copy unless they are the same.
func (o *Outbox) moveOut(jobID, aside string) error {
	spoolFile, keptFile := o.spoolFile(jobID), o.jobFile(jobID, attestationFile)
	spooled, _ := load(spoolFile, jobID)
	switch kept, _ := load(keptFile, jobID); {
	case kept == nil:
		return errors.Join(moveIfThere(spoolFile, aside), moveIfThere(keptFile, aside+damagedSuffix))
	case spooled == nil:
		return errors.Join(moveIfThere(spoolFile, aside+damagedSuffix), os.Rename(keptFile, aside))
	case spooled.Doc.Hash() != kept.Doc.Hash(): // the kept one is the account that was acknowledged
		return os.Rename(spoolFile, aside)
	}
	return errors.Join(os.Rename(spoolFile, aside), os.Rename(keptFile, aside))
}

const damagedSuffix = ".damaged"

func (o *Outbox) newAsideDir() (string, error) {
	dir := filepath.Join(o.home.Undelivered(), time.Now().UTC().Format("20060102-150405.000000"))
	return dir, durable.MkdirAll(dir)
}

// evict moves an entry out of the spool, and keeps it under a name with that suffix.
func (o *Outbox) evict(jobID, suffix string) error {
	dir, err := o.newAsideDir()
	if err != nil {
		return err
	}
	err = moveIfThere(o.spoolFile(jobID), filepath.Join(dir, jobID+".json"+suffix))
	_ = os.Remove(dir) // which works only if nothing came of it
	return err
}

func moveIfThere(from, to string) error { return durable.UnlessAbsent(os.Rename(from, to)) }
