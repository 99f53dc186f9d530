package cli

import (
	"fmt"
	"os"

	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/trailfile"
)

func (a *app) showTrail(reader *evidence.Reader, r record.Record, how showing) error {
	t, text, err := reader.KeptTrail(r)
	if err != nil {
		return err
	}
	if how.saveTrail != "" {
		if err := os.WriteFile(how.saveTrail, text, 0o600); err != nil {
			return fmt.Errorf("can't save the trail: %w", err)
		}
		a.Notef("the trail matches the record, and is in %s; `countersign verify BUNDLE --trail FILE` checks it offline", how.saveTrail)
	}
	if !how.trail && !a.JSON {
		return nil
	}
	return a.Report(struct {
		JobID           string `json:"job_id"`
		trailfile.Trail `json:",inline"`
	}{r.JobID, t}, verifier.TrailText(r, t))
}

// keptTask returns what follows a receipt whose record has only a digest of its task.
func (a *app) keptTask(reader *evidence.Reader, r record.Record, whole bool) string {
	const shortLimit = 1 << 10
	task, err := reader.KeptTask(r)
	if err != nil {
		a.Notef("%v", err)
	}
	if task == "" {
		return ""
	}
	if !whole {
		task = record.Shorten(task, shortLimit)
	}
	return "\n\n" + verifier.TaskText(r, task)
}
