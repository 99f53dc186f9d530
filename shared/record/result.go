package record

import "slices"

// The outcomes of a job as a whole.
const (
	JobPassed       = "passed"
	JobFailed       = "failed"
	JobRefused      = "refused" // by the integrity gate, which is one way to fail
	JobSuiteChanged = "suite-changed"
	JobUntested     = "untested" // nothing went wrong, and no guard gave a result
)

// JobOutcomes lists them.
var JobOutcomes = []string{JobFailed, JobPassed, JobSuiteChanged, JobRefused, JobUntested}

// The causes of a failed or a refused job.
const (
	CauseIntegrity     = "integrity"
	CauseIntegrityWarn = "integrity-warn" // the check failed on a host that is set only to warn
	CauseAgent         = "agent"          // it crashed, or ended with an error
	CauseCritic        = "critic"         // it rejected the work
	CauseCriticError   = "critic-error"
	CauseGuard         = "guard"
	CauseGuardError    = "guard-error" // it could not be run
	CauseDelivery      = "delivery"
	CauseTimeout       = "timeout"
	CauseInterrupted   = "interrupted"
	CauseUnfinished    = "unfinished" // a run ended between its steps, before its guard
	CauseOther         = "other"      // another harness's own word, which is no pass
)

// A Result is how a job ended, for lists and totals. The dashboard's copy of the rule runs testdata/results.json too.
type Result struct {
	Outcome string `json:"outcome"`
	Cause   string `json:"cause"`
	// Reported is set when the host did not watch the job itself.
	Reported bool `json:"reported"`
}

// Is reports whether a filter for that outcome selects the job. A refused job has also failed.
func (r Result) Is(outcome string) bool {
	return r.Outcome == outcome || outcome == JobFailed && r.Outcome == JobRefused
}

// Result says how the job ended.
func (r *Record) Result() Result {
	result := Result{Outcome: JobUntested, Cause: r.failure(), Reported: !Is(r.Execution.ObservedBy, ObservedByRun)}
	switch {
	case result.Cause == CauseIntegrity:
		result.Outcome = JobRefused
	case result.Cause != "":
		result.Outcome = JobFailed
	case r.IsTurn() || !Is(r.Verification.FinalOutcome, OutcomePass):
	case Is(r.Verification.Suite, SuiteChanged):
		result.Outcome = JobSuiteChanged
	default:
		result.Outcome = JobPassed
	}
	return result
}

// failure returns the weightiest cause, or "".
func (r *Record) failure() string {
	guard, stopped := r.Verification.FinalOutcome.String(), r.LastStep().failure()
	switch {
	case Is(r.Execution.Host.Integrity, IntegrityFailed):
		return CauseIntegrity
	case guard == OutcomeFail:
		return CauseGuard
	case guard == OutcomeError:
		return CauseGuardError
	case guard == OutcomeTimeout:
		return CauseTimeout
	// A person who stops a turn is steering the agent.
	case guard == OutcomeInterrupted && !r.IsTurn():
		return CauseInterrupted
	case r.Rejected():
		return CauseCritic
	case r.IsTurn() && Is(r.Execution.Session.Or(Session{}).Ending, TurnFailed):
		return CauseAgent
	case !r.IsTurn() && stopped != "" && (guard != OutcomePass || stopped == CauseDelivery):
		return stopped
	case guard == OutcomeNotRun && !r.IsTurn() && Is(r.Execution.ObservedBy, ObservedByRun) && r.Verification.TestCmd.Or("") != "":
		return CauseUnfinished
	case !slices.Contains([]string{OutcomePass, OutcomeNotRun, OutcomeInterrupted, Unknown}, guard):
		return CauseOther
	case Is(r.Execution.Host.Integrity, IntegrityWarn):
		return CauseIntegrityWarn
	}
	return ""
}

func (s Step) failure() string {
	phase, outcome := s.Phase.String(), s.Outcome.String()
	switch {
	case !slices.Contains([]string{OutcomeFail, OutcomeError, OutcomeRejected, OutcomeInterrupted, OutcomeTimeout}, outcome):
		return ""
	case phase == PhaseDeliver:
		return CauseDelivery
	case outcome == OutcomeTimeout:
		return CauseTimeout
	case outcome == OutcomeInterrupted:
		return CauseInterrupted
	case phase == PhaseActor:
		return CauseAgent
	case phase == PhaseCritic:
		return CauseCriticError
	}
	return CauseOther
}

// LastStep returns the step with which the job ended, or the zero one.
func (r *Record) LastStep() (last Step) {
	for _, worker := range r.Execution.Workers.Or(nil) {
		for _, step := range worker.Steps.Or(nil) {
			last = step
		}
	}
	return last
}
