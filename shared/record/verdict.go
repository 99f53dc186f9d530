package record

import (
	"crypto/ed25519"
	"errors"
	"slices"
)

// Values of a commit's "origin".
const (
	OriginAgent      = "agent"      // records account for the whole change
	OriginMixed      = "mixed"      // they account for a part of it
	OriginUnrecorded = "unrecorded" // no record has any of it, which doesn't show that a person wrote it
)

// Values of "gate.test".
const (
	TestAgent = "agent" // the newest agent work, or a later commit, must have passed the guard
	TestHead  = "head"  // the head's exact tree must have, in every pull request
)

// The codes of a verdict's problems.
const (
	ProblemUntested        = "untested"         // no approval cures this one
	ProblemSuiteChanged    = "suite-changed"    // the reviewed tests did not pass
	ProblemFailure         = "failure"          // a failed guard, a failed integrity check or a rejection stands
	ProblemUnrecordedAgent = "unrecorded-agent" // a commit says that an agent wrote it, and no record does
	ProblemPolicyChanged   = "policy-changed"
	ProblemWorkflowChanged = "workflow-changed"
	ProblemSuiteAfterPass  = "suite-after-pass"
	ProblemTestDeleted     = "test-deleted"
)

// A Verdict is what the merge gate decided of a pull request, signed by the host on which it ran.
type Verdict struct {
	Header
	Execution struct {
		Identity
		Owner Text `json:"owner,omitzero" is:"enrolled,max=name"`
	} `json:"execution"`
	At Text `json:"at" is:"time"`

	Repo     Text `json:"repo" is:"repo,max=name"`
	PRURL    Text `json:"pr_url" is:"url,max=name"`
	Base     Text `json:"base" is:"gitid,known"`
	Head     Text `json:"head" is:"gitid,known"`
	HeadTree Text `json:"head_tree" is:"gitid"`
	// Patch is the digest of the diff from the merge base to Head, as a job's is.
	// It lets an approval of Head outlive a rebase, in a clone that never had Head.
	Patch Text `json:"patch" is:"digest"`

	Gate GateTerms  `json:"gate"`
	OK   Fact[bool] `json:"ok" is:"known"`
	// Commits are oldest first, and CommitsCount is their number if that list was cut.
	Commits      Fact[[]JudgedCommit] `json:"commits" is:"items=files"`
	CommitsCount Count                `json:"commits_count,omitzero"`
	// Jobs are all that stood behind the commits, and Tests those whose passes counted. Neither list is ever cut.
	Jobs  Fact[[]string] `json:"jobs" is:"id"`
	Tests Fact[[]string] `json:"tests" is:"id"`
	// Problems include those that an approval or a flag cured.
	Problems  Fact[[]Problem] `json:"problems" is:"items=100"`
	Approvers Fact[[]string]  `json:"approvers" is:"text,max=1027,items=100"`
}

// FromGateFleet reports whether the host that gave the verdict is of a fleet that the gate's own terms name.
func (v *Verdict) FromGateFleet() bool {
	return slices.Contains(v.Gate.Fleets.Or(nil), v.Execution.FleetID.Or(""))
}

// GateTerms are what a verdict was reached under.
type GateTerms struct {
	// Project is the digest of the base's project file.
	Project Text           `json:"project" is:"digest"`
	Test    Text           `json:"test" is:"oneof=agent|head"`
	Fleets  Fact[[]string] `json:"fleets" is:"enrolled,max=name,items=100"`
	// Flags are those that loosened the gate or replaced a setting of the project's, without their values.
	Flags Fact[[]string] `json:"flags" is:"text,max=word,items=100"`
}

// A JudgedCommit is one commit of a pull request, and the jobs and turns whose work it holds.
type JudgedCommit struct {
	Commit string         `json:"commit" is:"gitid"`
	Origin string         `json:"origin" is:"oneof=agent|mixed|unrecorded"`
	Jobs   Fact[[]string] `json:"jobs" is:"id"`
}

// A Problem is one reason to hold a pull request back.
type Problem struct {
	Code   string `json:"code" is:"text,max=word"`
	Commit Text   `json:"commit,omitzero" is:"gitid"`
	Job    Text   `json:"job_id,omitzero" is:"id"`
	Detail Text   `json:"detail" is:"text,max=name"`
	// CuredBy is an approver, or the flag that let it through.
	CuredBy Text `json:"cured_by,omitzero" is:"text,max=1027"`
}

// AttestVerdict is [Attest] for a verdict. Its record_id is the caller's to choose.
func AttestVerdict(v Verdict, key ed25519.PrivateKey) ([]byte, error) {
	v.Header = Header{Ver: VerVerdict, RecordID: v.RecordID, OrgID: v.OrgID}
	v.Execution.DaemonPubkey = Known(publicOf(key))
	if err := KindOf(VerVerdict).validate(&v); err != nil {
		return nil, err
	}
	return sign(v, key)
}

func (v *Verdict) check() error {
	for _, p := range v.Problems.Or(nil) {
		if Is(v.OK, true) && !p.CuredBy.IsKnown() {
			return errors.New("a verdict that is ok can't have a problem that nothing cured")
		}
	}
	return nil
}

// record returns the verdict as a record of no job.
func (v *Verdict) record() Record {
	return Record{
		Header:    v.Header,
		Subject:   Subject{Repo: v.Repo, HeadCommit: v.Head, Patch: v.Patch},
		Execution: Execution{Identity: v.Execution.Identity, Owner: v.Execution.Owner},
		Delivery:  Delivery{PRURL: v.PRURL},
	}
}
