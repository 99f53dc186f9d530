package job

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// The actor keeps one layer over its rounds. Every other step starts from the
// host's own home and temporary folders, so that nothing the actor left there steers it.
var actorStep = sandbox.Step{Role: sandbox.Actor, Layer: "actor", Work: true, Extra: true}

// trySandbox shows that the sandbox works, before the agent depends on it.
func (j *Job) trySandbox() error {
	if j.box == nil {
		return nil
	}
	return j.box.Check(actorStep)
}

// confine puts git in the sandbox.
func (j *Job) confine() {
	if !j.spec.InSession {
		j.noteDroppedVariables()
	}
	if j.box == nil {
		j.record.Execution.Sandbox = record.Sandbox{Runtime: record.Known(record.RuntimeNone), Network: record.Known(record.NetworkAllow)}
		return
	}
	j.record.Execution.Sandbox = j.box.Facts()
	if j.repo != nil {
		j.repo.Confine(func(writable ...string) git.Launcher {
			return j.box.Launcher(sandbox.Step{Work: true, Writable: writable})
		}, j.box.CoversWork())
	}
}

func (j *Job) noteDroppedVariables() {
	if _, dropped := guardEnvironment(j.env); len(dropped) > 0 {
		j.spec.Notef("the guard won't get %q, since that could change what its tests check; "+
			"a guard that needs a variable can set it itself, as in 'NAME=value make test'", dropped)
	}
}

func (j *Job) launcher(step sandbox.Step) proc.Launcher {
	if j.box == nil {
		return nil
	}
	step.Readable = []string{j.inputDir()}
	return j.box.Launcher(step)
}

func (j *Job) freshLayer() string { return fmt.Sprint("step-", len(j.steps)) }

func (j *Job) criticStep() sandbox.Step {
	return sandbox.Step{Role: sandbox.Critic, Layer: j.freshLayer(), Extra: true}
}

func (j *Job) deliverStep() sandbox.Step {
	return sandbox.Step{Role: sandbox.Delivery, Layer: j.freshLayer(), Work: true, Extra: true, Credentials: true}
}

// salvage keeps what a step left in the home folder, where it would vanish without a word.
func (j *Job) salvage(step sandbox.Step, phase string) {
	if j.box == nil || j.leftRunning {
		return
	}
	dir := filepath.Join(j.spec.Folder, phase+"-home")
	if paths, err := j.box.Salvage(step, dir); err != nil {
		j.spec.Notef("can't keep what the job wrote to %q: %v", paths, err)
	} else if len(paths) > 0 {
		j.spec.Notef("the job wrote to %q, where writes don't last unless sandbox.writable lists the place; what it wrote is in %s",
			paths[:min(len(paths), 10)], dir)
	}
}

// keepGit makes a step's commits and branches last.
func (j *Job) keepGit(ctx context.Context) {
	if j.box == nil {
		return
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	if err := j.box.KeepGit(ctx); err != nil {
		j.spec.Notef("can't keep all that the job did with git: %s", record.Shorten(err.Error(), 2000))
	}
}

// keepUpstreams lets `git push -u` last, and names the other changes to git's settings.
func (j *Job) keepUpstreams(ctx context.Context) {
	if j.box == nil || j.repo == nil || j.leftRunning {
		return
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	for _, draft := range j.box.Drafts(j.repo.SettingsFile()) {
		dropped, err := j.repo.KeepUpstreams(ctx, draft.Before, draft.After)
		if err != nil {
			j.spec.Notef("can't keep the upstream branches that the job set: %v", err)
		} else if len(dropped) > 0 {
			j.spec.Notef("the job's git settings %q ended with it, since a setting can run a program outside the sandbox", dropped)
		}
	}
}
