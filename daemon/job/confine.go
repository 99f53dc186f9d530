package job

import (
	"fmt"

	"github.com/countersign/countersign/daemon/proc"
	"github.com/countersign/countersign/daemon/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// The actor keeps one layer over its rounds. Every other step starts from the
// host's own home and temporary folders, so that nothing the actor left there steers it.
var actorStep = sandbox.Step{Layer: "actor", Work: true, Extra: true}

// confine sets up the sandbox, and shows that it works before the agent depends on it.
func (j *Job) confine() (err error) {
	if j.spec.Confine == nil {
		j.record.Execution.Sandbox = record.Sandbox{Runtime: record.Known(sandbox.RuntimeNone), Network: record.Known(sandbox.NetworkAllow)}
		return nil
	}
	if j.box, err = j.spec.Confine(j.repo); err != nil {
		return err
	}
	j.record.Execution.Sandbox = j.box.Facts()
	if j.repo != nil {
		j.repo.Confine(func(writable ...string) proc.Launcher {
			return j.box.Launcher(sandbox.Step{Work: true, Writable: writable})
		})
	}
	return j.box.Check(actorStep)
}

func (j *Job) launcher(step sandbox.Step) proc.Launcher {
	if j.box == nil {
		return nil
	}
	step.Readable = []string{j.handed()}
	return j.box.Launcher(step)
}

func (j *Job) freshLayer() string { return fmt.Sprint("step-", len(j.steps)) }

func (j *Job) actorLauncher() proc.Launcher { return j.launcher(actorStep) }

// guardLauncher lets the guard write its checkout or, with none, the work tree.
func (j *Job) guardLauncher(checkout string) proc.Launcher {
	if checkout == "" {
		return j.launcher(sandbox.Step{Layer: j.freshLayer(), Work: true})
	}
	return j.launcher(sandbox.Step{Layer: j.freshLayer(), Writable: []string{checkout}})
}

func (j *Job) criticLauncher() proc.Launcher {
	return j.launcher(sandbox.Step{Layer: j.freshLayer(), Extra: true})
}

func (j *Job) deliverLauncher() proc.Launcher {
	return j.launcher(sandbox.Step{Layer: j.freshLayer(), Work: true, Extra: true})
}
