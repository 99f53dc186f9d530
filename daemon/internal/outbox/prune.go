package outbox

import (
	"errors"
	"os"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
)

// Retention is how long a job's folder is kept after its record was acknowledged.
const Retention = 30 * 24 * time.Hour

// PruneDaily removes the folders of jobs that are proven, aren't in the spool and
// were acknowledged over [Retention] ago, and files that a crash left half written.
//
// It works at most once a day, so that no command's cost grows with the jobs
// kept, and only after the control plane has answered, since a job must be old by both clocks.
func (o *Outbox) PruneDaily(to *Remote, now time.Time) error {
	stamp := durable.Stamp(o.home.Pruned())
	skew, known := to.API.Skew()
	if !known || !stamp.Due(now, 24*time.Hour) {
		return nil
	}
	return errors.Join(o.prune(now, skew), stamp.Set(now))
}

func (o *Outbox) prune(now time.Time, skew client.Skew) error {
	unlock, err := o.home.Lock(storeLock)
	if err != nil {
		return err
	}
	defer unlock()
	durable.RemoveLeftovers(o.home.Spool(), now.Add(-time.Hour))
	unproven, err := o.unprovenJobs()
	if err != nil {
		return err
	}
	jobs, err := readDir(o.home.Jobs())
	earlier, later := skew.Earlier(now), skew.Later(now)
	for _, job := range jobs {
		id := job.Name()
		switch ack, statErr := os.Stat(o.jobFile(id, ackFile)); {
		case statErr != nil:
		case ack.ModTime().After(later): // a clock was ahead, which would keep the job for as long
			err = errors.Join(err, os.Chtimes(o.jobFile(id, ackFile), later, later))
		case earlier.Sub(ack.ModTime()) > Retention && !unproven[id] && !exists(o.spoolFile(id)):
			err = errors.Join(err, durable.RemoveAll(o.home.Job(id)))
		}
	}
	return err
}
