package verifier

import (
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// A verification is what verify prints under --json.
type verification struct {
	// OK is true exactly when the exit code is 0.
	OK bool `json:"ok"`
	*verify.Verdict
	KeySource string          `json:"key_source"`
	Findings  *findings       `json:"job,omitzero"`
	Opened    opened          `json:",inline"`
	Failure   *verify.Failure `json:"failure,omitzero"`
}

// findings are what a script would look for in the receipt.
type findings struct {
	JobID        string             `json:"job_id"`
	FinalOutcome record.Text        `json:"final_outcome"`
	Suite        record.Text        `json:"suite,omitzero"`
	ObservedBy   record.Text        `json:"observed_by"`
	Integrity    record.Text        `json:"integrity"`
	Merge        receipt.MergeState `json:"merge"`
}

// verified returns a verdict for --json and as text, with the receipt if it is of one job.
func verified(v *verify.Verdict, keySource string, verbose bool) (verification, string) {
	result := verification{OK: true, Verdict: v, KeySource: keySource}
	lines := v.Annotated(" (pin them with --hosts)", " (pin it with --org)")
	text := escape.Indented(lines, "") + "\n  keys           " + escape.Line(keySource)
	switch {
	case v.Job != nil:
	case verbose:
		return result, text + hostsText(v)
	case v.InDoubt > 0:
		return result, text + "\n\nRecords in doubt are no evidence of their jobs. --verbose lists them."
	default:
		return result, text
	}

	r := v.Job.Record
	rc := receipt.Receipt{Record: r, Hash: v.Job.Hashes[0], Keys: keySource, HostPinned: v.HostsPinned}
	rc.Enrolment, rc.Revocations = v.Job.Enrolment, v.Job.Revocations
	if v.Included {
		rc.Checkpoint = v.Checkpoint
	}
	// Whoever handed the file over could have left a merge link out.
	history := receipt.History{Merges: v.Job.Merges, Partial: true}
	if len(history.Merges) > 0 {
		rc.History = &history
	}
	result.Findings = &findings{
		r.JobID, r.Verification.FinalOutcome, r.Verification.Suite, r.Execution.ObservedBy, r.Execution.Host.Integrity, history.State(),
	}
	text += "\n  merges         any that this file leaves out don't show"
	job := rc.String()
	if verbose {
		job = rc.Verbose()
	}
	// At the head of a job that did not pass, "Verified" would read as a pass.
	if rc.Summary().Verdict != receipt.Passed {
		return result, job + "\n\n" + text
	}
	return result, text + "\n\n" + job
}
