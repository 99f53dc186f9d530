package cli

import (
	"context"

	"github.com/countersign/countersign/daemon/internal/outbox"
)

// refile returns each job's new id.
func (a *app) refile(ctx context.Context, box *outbox.Outbox, jobIDs []string) (map[string]string, error) {
	refiled := map[string]string{}
	for _, id := range jobIDs {
		newID, err := box.Refile(ctx, id)
		if err != nil {
			return nil, err
		}
		refiled[id] = newID
		a.Notef("job %s is now job %s, with the same facts and no idempotency key", id, newID)
		if err := auditAdmin("job.refile", map[string]any{"job_id": id, "to": newID}, nil); err != nil {
			return nil, err
		}
	}
	return refiled, nil
}

func (a *app) giveUp(ctx context.Context, box *outbox.Outbox, jobIDs []string) error {
	dir, err := box.GiveUp(ctx, jobIDs)
	if err != nil {
		return err
	}
	a.Notef("moved %s to %s", count(len(jobIDs), "record"), dir)
	return auditAdmin("job.set-aside", map[string]any{"jobs": jobIDs, "folder": dir}, nil)
}
