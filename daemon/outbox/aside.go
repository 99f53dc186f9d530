package outbox

import (
	"errors"
	"io/fs"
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
	dir = filepath.Join(o.home.Dir, "undelivered", time.Now().UTC().Format("20060102-150405.000000"))
	if err := durable.MkdirAll(dir); err != nil {
		return "", err
	}
	for _, id := range jobIDs {
		// The spool's file may be damaged, so the job's copy takes its place if it is sound.
		aside, kept := filepath.Join(dir, id+".json"), o.jobFile(id, attestationFile)
		if err := os.Rename(o.spoolFile(id), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return dir, err
		}
		if _, damaged := load(kept, id); damaged == nil {
			if err := os.Rename(kept, aside); err != nil {
				return dir, err
			}
		}
	}
	return dir, durable.SyncDir(dir)
}
