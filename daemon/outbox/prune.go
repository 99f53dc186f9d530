package outbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/daemon/durable"
)

// Retention is how long a job's folder is kept after its record was acknowledged.
const Retention = 30 * 24 * time.Hour

// Prune removes the folders of jobs that were acknowledged over [Retention]
// before now, are proven and aren't in the spool. It returns how many it removed.
// It also clears the spool of files that a crash left half written.
func (o *Outbox) Prune(now time.Time) (removed int, err error) {
	unlock, err := o.home.Lock(storeLock)
	if err != nil {
		return 0, err
	}
	defer unlock()
	durable.RemoveLeftovers(o.home.Spool(), now.Add(-time.Hour))
	unproven, err := o.unproven()
	if err != nil {
		return 0, err
	}
	jobs, err := os.ReadDir(o.home.Jobs())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, job := range jobs {
		id := job.Name()
		ack, statErr := os.Stat(o.jobFile(id, ackFile))
		if statErr != nil || now.Sub(ack.ModTime()) <= Retention || unproven[id] || exists(o.spoolFile(id)) {
			continue
		}
		if removeErr := os.RemoveAll(o.JobDir(id)); removeErr != nil {
			err = errors.Join(err, removeErr)
		} else {
			removed++
		}
	}
	return removed, err
}

// PruneDaily prunes at most once a day, so that a job's cost doesn't grow with
// the number of jobs kept.
func (o *Outbox) PruneDaily(now time.Time) error {
	stamp := filepath.Join(o.home.Dir, "pruned")
	if info, err := os.Stat(stamp); err == nil && now.Sub(info.ModTime()).Abs() < 24*time.Hour {
		return nil
	}
	_, err := o.Prune(now)
	return errors.Join(err, os.WriteFile(stamp, []byte(now.UTC().Format(time.RFC3339)+"\n"), 0o600))
}
