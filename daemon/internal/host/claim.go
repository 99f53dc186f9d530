package host

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
)

const (
	// hungWait is how long a control plane that doesn't answer may hold a job up in all, and probeWait its start.
	hungWait  = 1800 * time.Millisecond
	probeWait = 600 * time.Millisecond
	// ephemeralWait takes hungWait's place where the spool dies with the host. API Gateway gives up after 30 seconds.
	ephemeralWait = 32 * time.Second
	// probeTimeout bounds the question whether a host has expired.
	probeTimeout = 3 * time.Second
)

func usedID(id string) error {
	return fmt.Errorf("job %s already has a record; choose another --job-id, or leave it out", id)
}

// checkUnused looks for r's job id and idempotency key among this host's attestations.
func (run *running) checkUnused(r record.Record) error {
	if run.outbox().Has(r.JobID) {
		return usedID(r.JobID)
	}
	if earlier, used := run.outbox().JobWithKey(r.Intent.IdempotencyKey); used {
		return fmt.Errorf("job %s already ran under this idempotency key; see `countersign show %[1]s`, or use a new key for new work", earlier)
	}
	return nil
}

// probe asks the control plane whether it would take a record of this job. One that doesn't answer
// is no reason to stop. The question stays open during the job, since a late answer tells slow from hung.
func (run *running) probe(ctx context.Context, id string, chosenID bool) error {
	run.wait = client.NewWaitLimit(hungWait)
	wait := probeWait
	if run.remote.Host.Ephemeral {
		run.wait, wait = client.NewWaitLimit(ephemeralWait), probeTimeout
	}
	refusal := make(chan error, 1)
	go func() { refusal <- run.wouldRefuse(ctx, id, chosenID) }()
	began := time.Now()
	defer func() { run.wait.Spend(time.Since(began)) }()
	select {
	case err := <-refusal:
		return err
	case <-time.After(wait):
		return nil
	}
}

func (run *running) wouldRefuse(ctx context.Context, id string, chosenID bool) error {
	began := time.Now()
	_, err := run.remote.API.Record(ctx, id)
	if err == nil || client.TurnedAway(err) {
		run.wait.Answered(time.Since(began))
	}
	status := client.Status(err)
	if refusesHost(err) {
		return fmt.Errorf("the control plane would refuse this host's record: %w", err)
	}
	// A host's token sees only its own records; the user's may see the org's. Without one, a clash shows on sending.
	user, noUser := run.AsUser("a read")
	if chosenID && noUser == nil && status == http.StatusNotFound && user.URL() == run.remote.API.URL() {
		if caller, whoErr := user.Whoami(ctx); whoErr == nil && caller.OrgID == run.remote.Host.OrgID {
			_, err = user.Record(ctx, id)
		}
	}
	if err == nil || errors.Is(err, client.ErrUnsealed) {
		return usedID(id)
	}
	return nil
}

// refusesHost reports whether an answer says that the control plane takes nothing from this host.
func refusesHost(err error) bool {
	status := client.Status(err)
	return client.TurnedAway(err) && (status == http.StatusUnauthorized || status == http.StatusForbidden)
}
