package outbox

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

// PruneDaily removes the folders of jobs that are proven, aren't in the spool and were
// acknowledged longer ago than the settings keep them, and files that a crash left half written.
//
// It works at most once a day, so that no command's cost grows with the jobs
// kept, and only after the control plane has answered, since a job must be old by both clocks.
func (o *Outbox) PruneDaily(to *Remote, now time.Time) error {
	stamp := durable.Stamp(o.home.Pruned())
	skew, known := to.API.Skew()
	if !known || !stamp.Due(now, 24*time.Hour) {
		return nil
	}
	settings, err := state.LoadSettings(o.home.ConfigFile())
	if err != nil {
		return fmt.Errorf("record.keep isn't known: %w", err)
	}
	return errors.Join(o.prune(now, skew, settings.Record.Retention()), stamp.Set(now))
}

func (o *Outbox) prune(now time.Time, skew client.Skew, keep time.Duration) error {
	jobs, err := o.jobNames()
	if err != nil {
		return err
	}
	oldest, later := skew.Earlier(now).Add(-keep), skew.Later(now)
	// A busy host keeps tens of thousands of jobs, and most of them needn't be looked at.
	jobs = slices.DeleteFunc(jobs, func(id string) bool {
		made, known := madeAt(id, "job", "turn")
		return known && made.After(oldest) && !made.After(later)
	})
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
	for _, id := range jobs {
		switch ack, statErr := os.Stat(o.jobFile(id, ackFile)); {
		case statErr != nil:
		case ack.ModTime().After(later): // a clock was ahead, which would keep the job for as long
			err = errors.Join(err, os.Chtimes(o.jobFile(id, ackFile), later, later))
		case ack.ModTime().Before(oldest) && !unproven[id] && !exists(o.spoolFile(id)):
			err = errors.Join(err, o.forgetKey(id), durable.RemoveAll(o.home.Job(id)))
		}
	}
	return err
}

// jobNames lists the folder of jobs without sorting it.
func (o *Outbox) jobNames() ([]string, error) {
	dir, err := os.Open(o.home.Jobs())
	if err != nil {
		return nil, durable.UnlessAbsent(err)
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

// madeAt returns the time in an id that a host made for one of those kinds, as in job-20270102-150405-abcdefghij.
func madeAt(id string, kinds ...string) (time.Time, bool) {
	const layout = "20060102-150405-"
	kind, rest, _ := strings.Cut(id, "-")
	made, err := time.Parse(layout, rest[:min(len(rest), len(layout))])
	return made, err == nil && slices.Contains(kinds, kind)
}
