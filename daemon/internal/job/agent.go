package job

import (
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// maxAgentError is how much of an agent's own error is repeated.
const maxAgentError = 300

// identifyAgent comes before the agent runs, since it may be able to rewrite its own package.
func (j *Job) identifyAgent() {
	if j.spec.Agent != nil {
		j.recordAgent(agent.Identify(j.spec.Agent, j.spec.Dir, proc.Getenv(j.env, "PATH")))
	}
}

func (j *Job) recordAgent(p agent.Program) {
	j.program = p
	j.record.Execution.Agent = record.Known(record.Agent{Name: record.Known(p.Name), Version: record.Known(p.Version)})
}

// readAgent takes in what the agent's output said of its step. It returns the step's outcome, given that of its exit status.
func (j *Job) readAgent(meter *agent.Meter, outcome string) string {
	j.actorUsage = j.actorUsage.Plus(meter.Usage())
	j.recordAgent(meter.Program(j.program))
	if meter.Failure() == "" || outcome != record.OutcomeProposed {
		return outcome
	}
	j.spec.Notef("the agent exited 0, but its output ends in an error: %q", reportedError(meter))
	return record.OutcomeFail
}

func reportedError(meter *agent.Meter) string {
	return record.Shorten(redact.String(meter.Failure()), maxAgentError)
}
