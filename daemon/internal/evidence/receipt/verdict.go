package receipt

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// A Verdict is a word or two for how a job ended. It is about the job, and never about the record's signatures.
type Verdict string

// The verdicts.
const (
	Passed       Verdict = "Passed"
	Failed       Verdict = "FAILED"
	TestsChanged Verdict = "TESTS CHANGED"
	NoResult     Verdict = "NO RESULT"
	Recorded     Verdict = "Recorded" // a turn, which is not tested
)

// judge returns a job's verdict, and the clauses that explain it, the cause first.
func judge(r record.Record) (Verdict, []string) {
	verdict, findings := Recorded, turnFindings(r)
	if !r.IsTurn() {
		verdict, findings = guardFindings(r)
		findings[0] = attributed(r, findings[0])
	}
	if others := r.Subject.Overlaps.Or(nil); len(others) > 0 {
		findings = append(findings, "others were at work in the same work tree: "+names(others, len(others)))
	}
	if last := r.LastStep(); record.Is(last.Phase, record.PhaseDeliver) && endings[last.Outcome.String()] != "" {
		findings = append(findings, "the delivery "+endings[last.Outcome.String()])
		if verdict == Passed {
			verdict, findings = Failed, lastFirst(findings)
		}
	}
	if places := r.Subject.UntestedWork.Or(nil); len(places) > 0 {
		total := max(len(places), int(r.Subject.UntestedWorkCount.Or(0)))
		findings = append(findings, "the job left work in "+names(places, total)+", which was NOT tested")
		if record.Is(r.Verification.FinalOutcome, record.OutcomeNotRun) && stoppedBy(r) == "" && !r.IsTurn() {
			findings = lastFirst(findings)
		}
	}
	const policyFailed = "the job's policy files FAILED their integrity check"
	switch r.Execution.Host.Integrity.String() {
	case record.IntegrityFailed:
		verdict, findings = Failed, slices.Insert(findings, 0, policyFailed)
	case record.IntegrityWarn:
		findings = append(findings, policyFailed+", and the host was set only to warn")
	}
	return verdict, findings
}

func lastFirst(list []string) []string {
	last := len(list) - 1
	return slices.Concat(list[last:], list[:last])
}

func guardFindings(r record.Record) (Verdict, []string) {
	tests := "the test suite"
	if record.Is(r.LastStep().Phase, record.PhaseSuite) {
		tests = "the reviewed tests"
	}
	switch outcome := r.Verification.FinalOutcome.String(); outcome {
	case record.OutcomePass:
		return passFindings(r)
	case record.OutcomeFail:
		return Failed, []string{"the test suite failed " + onTree(r)}
	case record.OutcomeError:
		return NoResult, []string{"the test suite could not be run"}
	case record.OutcomeNotRun:
		cause := stoppedBy(r)
		if cause == "" {
			return NoResult, []string{"the job ended before the test suite ran"}
		}
		verdict := Failed
		if last := r.LastStep().Outcome; record.Is(last, record.OutcomeInterrupted) || record.Is(last, record.OutcomeTimeout) {
			verdict = NoResult
		}
		return verdict, []string{cause + ", so the test suite did not run"}
	case record.OutcomeInterrupted:
		return NoResult, []string{"the job was interrupted before " + tests + " gave a result"}
	case record.OutcomeTimeout:
		return NoResult, []string{"time ran out before " + tests + " gave a result"}
	case record.Unknown:
		return NoResult, []string{"the outcome of the test suite is unknown"}
	default:
		return NoResult, []string{`the test suite ended as "` + short(outcome) + `", which is not a pass`}
	}
}

func passFindings(r record.Record) (Verdict, []string) {
	switch r.Verification.Suite.String() {
	case record.SuiteUnchanged:
		return Passed, []string{"the reviewed tests passed " + onTree(r)}
	case record.SuiteHeld:
		return Passed, []string{"the test suite passed " + onTree(r) + ", and the reviewed tests also passed"}
	case record.SuiteChanged:
		files := r.Verification.SuiteFiles.Or(nil)
		// The tests may have been changed before the job began.
		who := "this tree changes"
		if touched := r.Subject.FilesTouched.Or(nil); slices.ContainsFunc(files, func(f string) bool { return slices.Contains(touched, f) }) {
			who = "the job changed"
		}
		changed := "the guard passed with the changed ones"
		if len(files) > 0 {
			changed += ": " + names(files, max(len(files), int(r.Verification.SuiteFilesCount.Or(0))))
		}
		return TestsChanged, []string{who + " the tests, and the reviewed ones did not pass", changed}
	}
	return Passed, []string{"the test suite passed " + onTree(r), "whether the tests were changed was not checked"}
}

func onTree(r record.Record) string {
	if !r.Subject.HeadTree.IsKnown() {
		return "on a tree that the record doesn't name"
	}
	return "on this tree"
}

// attributed says whose word a clause is, unless the host saw it happen.
func attributed(r record.Record, clause string) string {
	switch r.Execution.ObservedBy.String() {
	case record.ObservedByRun:
		return clause
	case record.ObservedByAttest:
		return "another harness reported that " + clause + "; the host did not watch it"
	}
	return "the record says that " + clause + "; who observed it is unknown"
}

// endings word the outcomes with which a step stops a job.
var endings = map[string]string{
	record.OutcomeFail:        "failed",
	record.OutcomeError:       "ended in an error",
	record.OutcomeRejected:    "REJECTED the work",
	record.OutcomeInterrupted: "was interrupted",
	record.OutcomeTimeout:     "ran out of time",
}

// stoppedBy says how the agent or the critic ended a job, or is "" if neither did.
func stoppedBy(r record.Record) string {
	last := r.LastStep()
	who := map[string]string{record.PhaseActor: "the agent ", record.PhaseCritic: "the critic "}[last.Phase.String()]
	how := endings[last.Outcome.String()]
	if who == "" || how == "" {
		return ""
	}
	return who + how
}

// sentences makes lines of a verdict's clauses. The first follows the verdict and a colon.
func sentences(clauses []string) []string {
	lines := []string{clauses[0] + "."}
	for _, clause := range clauses[1:] {
		lines = append(lines, strings.ToUpper(clause[:1])+clause[1:]+".")
	}
	return lines
}
