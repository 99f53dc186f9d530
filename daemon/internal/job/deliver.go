package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// deliver runs the delivery command. Its output is not shown live, since it may hold a push token.
func (j *Job) deliver(ctx context.Context) {
	j.record.Subject.HeadCommit = record.Text{}
	j.begin(record.PhaseDeliver)
	noHooks, err := j.disableGitHooks(ctx)
	if err != nil {
		err = fmt.Errorf("git could run the job's code with your credentials: %w\n"+
			"Look at that before you run git here, then deliver the work by hand", err)
	} else if j.checkSecretFiles(ctx) != nil { // the end of the job names them
		err = errors.New("it could commit a secret file")
	}
	if err != nil {
		j.spec.Notef("the work was not delivered, since %v", err)
		j.end(record.OutcomeError, "", "")
		j.progress()
		return
	}
	if noHooks != nil && j.repo.HasHooks() {
		j.spec.Notef("git's hooks are off for the delivery, since they could run the job's code with your credentials")
	}
	j.spec.Notef("delivering; the output goes to %s", j.outputPath())
	var output tail
	step := j.deliverStep()
	exit, digest, err := j.supervise(ctx, step, proc.Step{
		Argv: shell(j.spec.Deliver), Dir: j.spec.Dir, Env: j.stepEnv(j.deliveryEnv, noHooks...),
	}, &output)
	outcome := j.outcomeOf(ctx, "delivery", exit, err, record.OutcomePass)
	j.end(outcome, digest, "")
	j.salvage(step, record.PhaseDeliver)
	if outcome == record.OutcomePass {
		if url := pullRequest(string(output), j.spec.Intent.Task.Or("")); url != "" {
			j.record.Delivery = record.Delivery{PRURL: record.Known(url), OpenedAt: record.Known(record.Timestamp(time.Now()))}
		} else {
			j.spec.Notef("the delivery printed no pull request's URL, so the record names none")
		}
	}
	j.recheck(ctx)
	if j.repo != nil && !j.leftRunning {
		j.readCommit(ctx, outcome == record.OutcomePass)
	}
	j.progress()
}

func (j *Job) readCommit(ctx context.Context, delivered bool) {
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	switch now, err := j.repo.Snapshot(ctx); {
	case err != nil:
		j.spec.Notef("can't read the delivered commit: %v", err)
	case record.Is(j.record.Subject.HeadTree, now.HeadTree):
		j.record.Subject.HeadCommit, j.record.Subject.Ref = record.Known(now.Head), record.Known(now.Branch)
	case delivered:
		j.spec.Notef("after the delivery HEAD is not the tree that passed, so the record names no head commit; commit all of the work, unchanged")
	}
}

// Delivered reports whether the last step of a job's record is a delivery that succeeded.
func Delivered(r record.Record) (ok bool) {
	for _, step := range Steps(r) {
		ok = record.Is(step.Phase, record.PhaseDeliver) && record.Is(step.Outcome, record.OutcomePass)
	}
	return ok
}

// pullURL matches GitHub, GitLab, Gitea and Bitbucket, and leaves out credentials.
// It is compiled late, because every hook call and sandbox starts this program.
var pullURL = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(https?://)(?:[^\s/@]+@)?([A-Za-z0-9][A-Za-z0-9.-]{0,252}(?::\d{1,5})?` +
		`/[\w./~-]{1,500}/(?:pulls?|merge_requests|pull-requests)/\d{1,18})\b`)
})

// pullRequest returns the last such URL that has a line to itself, or else the
// last that isn't from the task, which git repeats when it is the commit's subject.
func pullRequest(output, task string) string {
	var alone, among string
	for line := range strings.Lines(output) {
		for _, match := range pullURL().FindAllStringSubmatch(line, -1) {
			if url := match[1] + match[2]; strings.TrimRight(strings.TrimSpace(line), "/") == match[0] {
				alone = url
			} else if !strings.Contains(task, url) {
				among = url
			}
		}
	}
	return cmp.Or(alone, among)
}
