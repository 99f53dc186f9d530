package mergegate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// workers are the people behind a pull request's jobs, none of whom can approve it.
type workers struct {
	known []worker
	// unknown has a note for each host whose owner can't be told from a reviewer.
	unknown []string
}

type worker struct{ name, role string }

// roleOf says what a person had to do with the work, or is "".
func (w workers) roleOf(person string) string {
	i := slices.IndexFunc(w.known, func(k worker) bool { return samePerson(k.name, person) })
	if i < 0 {
		return ""
	}
	return w.known[i].role
}

// workersOf proves one job of each host, since only its enrolment names the actor of a CI job.
// A job that wrote nothing did no work: it may be the test that the reviewer's own review started.
func (g Gate) workersOf(ctx context.Context, jobs []*record.Record) (w workers, err error) {
	asked := map[record.Text]bool{}
	for _, r := range jobs {
		host := r.Execution.DaemonID
		if asked[host] || r.WroteNothing() {
			continue
		}
		asked[host] = true
		job, proven, err := g.prove(ctx, r.JobID)
		switch {
		case err != nil:
			return w, err
		case slices.Contains(job.Unmet, unpinnedKey):
			return w, fmt.Errorf("job %s: %w", r.JobID, ErrUnpinnedKey)
		case proven == nil:
			return w, fmt.Errorf("can't tell who ran job %s, and so who may approve its work: %s", r.JobID, job.Unmet[0].Detail)
		}
		var enrolled record.Enrolment
		if proven.Enrolment != nil {
			enrolled = proven.Enrolment.Host.Or(enrolled)
		}
		owner := enrolled.Owner.Or(r.Execution.Owner.Or(""))
		actor := enrolled.Workflow.Or(record.Workflow{}).Actor.Or("")
		if owner != "" {
			w.known = append(w.known, worker{owner, fmt.Sprintf("they own the host that ran job %s", r.JobID)})
		}
		switch {
		case actor != "":
			w.known = append(w.known, worker{actor, fmt.Sprintf("they started the CI run that ran job %s", r.JobID)})
		case owner == "":
			w.unknown = append(w.unknown, fmt.Sprintf("host %s, which ran job %s, has an unknown owner, who may be an approver", host, r.JobID))
		case strings.ContainsAny(owner, "@. "):
			w.unknown = append(w.unknown, fmt.Sprintf("the owner of host %s, %q, is no GitHub login, so they may be an approver", host, owner))
		}
	}
	return w, nil
}
