package host

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/host/jobgate"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/shared/record"
)

// probeTimeout is how long a silent control plane may hold up the start of a job.
const probeTimeout = 3 * time.Second

// SpoolAbandoned spools the record of each job whose `run` died. A failure is
// only noted: the entry stays, and must not hold up other jobs.
func SpoolAbandoned(box *outbox.Outbox, notef func(string, ...any)) {
	err := JournalOf(box.Home).Recover(func(id string, attestation []byte) error {
		adopted, err := box.Adopt(id, attestation)
		if adopted {
			notef("job %s was abandoned when its `countersign run` died; recording it as interrupted", id)
			if err := jobgate.LogRecovered(box.Home, attestation); err != nil {
				notef("can't log the end of job %s: %v", id, err)
			}
		}
		return err
	})
	if err != nil {
		notef("%v", err)
	}
}

func usedID(id string) error {
	return fmt.Errorf("job %s already has a record; choose another --job-id, or leave it out", id)
}

// checkUnused looks for r's job id and idempotency key among this host's attestations.
func checkUnused(box *outbox.Outbox, r record.Record) error {
	if box.Has(r.JobID) {
		return usedID(r.JobID)
	}
	if earlier, used := box.JobWithKey(r.Intent.IdempotencyKey); used {
		return fmt.Errorf("job %s already ran under this idempotency key; see `countersign show %[1]s`, or use a new key for new work", earlier)
	}
	return nil
}

// probe asks the control plane whether it would take a record of this job. One
// that doesn't answer is no reason to stop.
func probe(ctx context.Context, box *outbox.Outbox, id string, user *client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := box.Client.Record(ctx, id)
	status := client.Status(err)
	if client.TurnedAway(err) && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		return fmt.Errorf("the control plane would refuse this host's record: %w", err)
	}
	// A host's token sees only its own records; the user's may see the org's.
	if user != nil && status == http.StatusNotFound && user.URL() == box.Client.URL() {
		if caller, whoErr := user.Whoami(ctx); whoErr == nil && caller.OrgID == box.Enrolment.OrgID {
			_, err = user.Record(ctx, id)
		}
	}
	if err == nil || errors.Is(err, client.ErrUnsealed) {
		return usedID(id)
	}
	return nil
}
