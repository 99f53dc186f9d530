// Package record defines what a record says and how it is signed.
//
// The structs here are for building records and for showing them. Hashing and
// verifying work on the JSON as received, a [canon.Object], never on a struct.
//
// kind.go lists the kinds of record, and member.go explains the tags that give a member its rules.
package record

import (
	"regexp"
	"time"
)

// Values of "attestation".
const (
	Signed   = "signed"
	Unsigned = "unsigned"
)

// Values of "execution.mode" and "execution.observed_by".
const (
	ModeManaged = "managed"
	ModeBYOC    = "byoc"

	ObservedByRun    = "run"
	ObservedByAttest = "attest"
	ObservedByHook   = "hook"
)

// Values of "execution.sandbox.runtime" and "execution.sandbox.network" that `run` writes.
const (
	RuntimeNamespaces = "linux-namespaces"
	RuntimeNone       = "none"
	NetworkListed     = "listed"
	NetworkAllow      = "allow"
	NetworkDeny       = "deny"
)

// NoModel, as the critic's model, says that the critic is a script and consumes nothing.
const NoModel = "none"

// Values of "verification.checkout".
const (
	CheckoutClean    = "clean"
	CheckoutWorkTree = "work-tree"
)

// Values of "verification.suite".
const (
	SuiteUnchanged = "unchanged" // no file of the suite differs from the reviewed commit's
	SuiteHeld      = "held"      // some do, and the guard also passed with the reviewed ones put back
	SuiteChanged   = "changed"   // that second run did not pass
)

// The phases of a step.
const (
	PhaseActor   = "actor"
	PhaseCritic  = "critic"
	PhaseGuard   = "test"
	PhaseSuite   = "suite" // the guard again, with the reviewed suite put back
	PhaseDeliver = "deliver"
)

// The outcomes that `run` writes for a step and for the guard. Other harnesses
// may write their own; only OutcomePass ever counts as a pass.
const (
	OutcomeProposed    = "proposed" // the actor ended normally
	OutcomeApproved    = "approved"
	OutcomeRejected    = "rejected"
	OutcomePass        = "pass"
	OutcomeFail        = "fail"
	OutcomeError       = "error" // it could not be started, or its result could not be read
	OutcomeInterrupted = "interrupted"
	OutcomeTimeout     = "timeout"
	OutcomeNotRun      = "not-run" // the job ended before its guard
)

// Values of "execution.host.integrity".
const (
	IntegrityOK           = "ok"
	IntegrityWarn         = "warn"
	IntegrityFailed       = "failed"
	IntegrityUnconfigured = "unconfigured"
)

// Text and Count are the two commonest facts.
type (
	Text  = Fact[string]
	Count = Fact[int64]
)

// Header is what every kind of record starts with.
type Header struct {
	Ver      string `json:"ver"`
	RecordID string `json:"record_id"`
	OrgID    string `json:"org_id"`

	// The chain members and signatures are read through these fields, and written
	// only by [Attest], [Link] and [Countersign].
	Seq             int64      `json:"seq,omitzero"`
	PrevRecordHash  string     `json:"prev_record_hash,omitzero"`
	SealedAt        string     `json:"sealed_at,omitzero"`
	Attestation     string     `json:"attestation,omitzero"`
	ExecSignature   *Signature `json:"exec_signature,omitzero"`
	RecordSignature *Signature `json:"record_signature,omitzero"`
}

// A Record is the account of one job.
type Record struct {
	Header
	JobID         string        `json:"job_id" is:"id"`
	Intent        Intent        `json:"intent"`
	GoverningSpec GoverningSpec `json:"governing_spec"`
	Subject       Subject       `json:"subject"`
	Execution     Execution     `json:"execution"`
	Verification  Verification  `json:"verification"`
	Delivery      Delivery      `json:"delivery"`
}

// Intent is what was asked, and by whom.
type Intent struct {
	Task           Text `json:"task" is:"text,max=task"`
	Source         Text `json:"source" is:"text,max=name"`
	SubmittedBy    Text `json:"submitted_by" is:"text,max=name"`
	SubmittedAt    Text `json:"submitted_at" is:"time"`
	IdempotencyKey Text `json:"idempotency_key" is:"key,max=name"`
}

// GoverningSpec is the plan that the job followed.
type GoverningSpec struct {
	PlanManifestHash Text           `json:"plan_manifest_hash" is:"digest"`
	PlanSummary      Text           `json:"plan_summary" is:"text,max=command"`
	PlannerModel     Text           `json:"planner_model" is:"text,max=name"`
	PlannerProvider  Text           `json:"planner_provider" is:"text,max=name"`
	ReferenceMode    Text           `json:"reference_mode" is:"text,max=name"`
	ReferenceJobIDs  Fact[[]string] `json:"reference_job_ids" is:"text"`
}

// Subject is the code that the job worked on.
type Subject struct {
	Repo              Text           `json:"repo" is:"repo,max=name"`
	Ref               Text           `json:"ref" is:"text,max=name"`
	BaseCommit        Text           `json:"base_commit" is:"gitid"`
	HeadCommit        Text           `json:"head_commit" is:"gitid"`
	HeadTree          Text           `json:"head_tree" is:"gitid"`
	FilesTouched      Fact[[]string] `json:"files_touched" is:"path,items=files"`
	FilesTouchedCount Count          `json:"files_touched_count"`

	// BaseTree is the work tree when the job began. If it is HeadTree, the job wrote nothing.
	BaseTree Text `json:"base_tree,omitzero" is:"gitid"`
	// ReviewedCommit is the merge base of the job's last commit and PolicyRef. Its policy files and suite count as reviewed.
	ReviewedCommit Text `json:"reviewed_commit,omitzero" is:"gitid"`
	// PolicyRef is [SelfReviewed] when the job's own branch vouched for itself.
	PolicyRef Text `json:"policy_ref,omitzero" is:"text,max=name"`
	// Patch is the digest of the diff from ReviewedCommit to HeadTree, without line numbers.
	Patch Text `json:"patch,omitzero" is:"digest"`
	// Changes are the job's own. The list is whole only if it is as long as FilesTouchedCount.
	Changes Fact[[]Change] `json:"changes,omitzero" is:"items=files"`
	// EarlierFiles differed from ReviewedCommit before the job began.
	EarlierFiles      Fact[[]string] `json:"earlier_files,omitzero" is:"path,items=earlier"`
	EarlierFilesCount Count          `json:"earlier_files_count,omitzero"`
	// UntestedWork names the branches, worktrees, stashes, submodules and marked files that hold work which is not in HeadTree.
	UntestedWork Fact[[]string] `json:"untested_work,omitzero" is:"text,max=name,items=untested"`
	// UntestedWorkCount is their true number, if that list was cut.
	UntestedWorkCount Count `json:"untested_work_count,omitzero"`
	// IgnoredTouched are some of the ignored files that the job wrote or removed.
	IgnoredTouched      Fact[[]string] `json:"ignored_touched,omitzero" is:"path,items=side"`
	IgnoredTouchedCount Count          `json:"ignored_touched_count,omitzero"`
	// BranchesTouched are the branches, other than its own, that the job moved or removed.
	BranchesTouched      Fact[[]Branch] `json:"branches_touched,omitzero" is:"items=side"`
	BranchesTouchedCount Count          `json:"branches_touched_count,omitzero"`
	// PolicyEdits are the policy files in git that the agent was let change, and PolicyEditsCount their number if that list was cut.
	PolicyEdits      Fact[[]string] `json:"policy_edits,omitzero" is:"path,items=earlier"`
	PolicyEditsCount Count          `json:"policy_edits_count,omitzero"`
	// Overlaps names some of the other sessions and jobs that were at work in the same work tree meanwhile.
	Overlaps Fact[[]string] `json:"overlaps,omitzero" is:"text,max=name,items=side"`
}

// A Branch is one that a job moved or removed, and the commit that it was at before.
type Branch struct {
	Name string `json:"name" is:"text,max=name"`
	Was  string `json:"was" is:"gitid"`
}

// SelfReviewed is the policy ref of a job whose first commit vouched for itself.
const SelfReviewed = "HEAD"

// A Change is what a job did to one file.
type Change struct {
	Path   string `json:"path" is:"path"`
	Status string `json:"status" is:"oneof=added|modified|deleted"`
	// Added and Deleted count lines. They are unknown for a binary file or a submodule.
	Added   Count `json:"added"`
	Deleted Count `json:"deleted"`
	// OldBlob and Blob are the file's object ids before and after, where it has one.
	OldBlob Text `json:"old_blob,omitzero" is:"gitid"`
	Blob    Text `json:"blob,omitzero" is:"gitid"`
	// Patch is the digest of the file's diff, without line numbers.
	Patch Text `json:"patch,omitzero" is:"digest"`
	// Uncertain is set where someone else may have made the change: in an overlap, or after a turn whose end nobody saw.
	Uncertain Fact[bool] `json:"uncertain,omitzero"`
}

// Values of a change's "status".
const (
	StatusAdded    = "added"
	StatusModified = "modified"
	StatusDeleted  = "deleted"
)

// Identity is the host that signs, as its enrolment describes it.
type Identity struct {
	FleetID      Text `json:"fleet_id" is:"enrolled,max=name"`
	Mode         Text `json:"mode" is:"oneof=managed|byoc"`
	DaemonID     Text `json:"daemon_id" is:"id,known"`
	DaemonPubkey Text `json:"daemon_pubkey" is:"enrolled"`
}

// Execution is where and how the job ran.
type Execution struct {
	Identity
	Sandbox    Sandbox        `json:"sandbox"`
	ObservedBy Text           `json:"observed_by" is:"oneof=run|attest|hook"`
	Host       Host           `json:"host"`
	Workers    Fact[[]Worker] `json:"workers"`
	Agent      Fact[Agent]    `json:"agent,omitzero"`
	Session    Fact[Session]  `json:"session,omitzero"`
	// Owner is whose host it is, as its enrolment says.
	Owner Text        `json:"owner,omitzero" is:"enrolled,max=name"`
	Trail Fact[Trail] `json:"trail,omitzero"`
}

// An Agent is the program that did the work.
type Agent struct {
	Name    Text `json:"name" is:"text,max=name"`
	Version Text `json:"version" is:"text,max=name"`
}

// Sandbox is the confinement that was in force.
type Sandbox struct {
	Runtime Text `json:"runtime" is:"text,max=name"`
	Network Text `json:"network" is:"text,max=name"`
	// Hosts are those that the steps asked for on the listed network, and HostsCount their number if that list was cut.
	Hosts      Fact[[]NetworkHost] `json:"hosts,omitzero" is:"items=hosts"`
	HostsCount Count               `json:"hosts_count,omitzero"`
}

// A NetworkHost is a name that a job looked up, or a name and port that it tried to connect to.
type NetworkHost struct {
	// Host is cut to its registrable domain if it was refused, since a name can carry data.
	Host        string     `json:"host" is:"text,max=name"`
	Allowed     Fact[bool] `json:"allowed"`
	Connections Count      `json:"connections"`
}

// Host is the state of the host's policy files and audit log.
type Host struct {
	Integrity  Text               `json:"integrity" is:"oneof=ok|warn|failed|unconfigured"`
	PolicyHash Text               `json:"policy_hash" is:"digest"`
	Policy     Fact[[]PolicyFile] `json:"policy" is:"items=policy"`
	AuditSeq   Count              `json:"audit_seq"`
	AuditHead  Text               `json:"audit_head" is:"digest"`
}

// A PolicyFile is one file that governed the agent.
type PolicyFile struct {
	Path   string `json:"path" is:"path"`
	SHA256 string `json:"sha256" is:"digest"`
}

// A Worker is one actor–critic loop.
type Worker struct {
	WorkerID         Text           `json:"worker_id" is:"text,max=name"`
	DependsOn        Fact[[]string] `json:"depends_on" is:"text"`
	ActorModel       Text           `json:"actor_model" is:"text,max=name"`
	CriticModel      Text           `json:"critic_model" is:"text,max=name"`
	Provider         Text           `json:"provider" is:"text,max=name"`
	CriticRejections Count          `json:"critic_rejections"`
	InputTokens      Count          `json:"input_tokens"`
	OutputTokens     Count          `json:"output_tokens"`
	CostUSD          Fact[float64]  `json:"cost_usd"`
	Steps            Fact[[]Step]   `json:"steps"`
}

// A Step is one phase of one round of the loop; Step numbers the round from 1.
type Step struct {
	Step       Count `json:"step"`
	Phase      Text  `json:"phase" is:"text,max=word"`
	Outcome    Text  `json:"outcome" is:"text,max=word"`
	DetailHash Text  `json:"detail_hash" is:"digest"`
	Reasons    Text  `json:"reasons" is:"text,max=reasons"`
}

// Verification is what the guard command showed.
type Verification struct {
	TestCmd      Text  `json:"test_cmd" is:"text,max=command"`
	Dir          Text  `json:"dir" is:"path,max=command"`
	Checkout     Text  `json:"checkout" is:"oneof=clean|work-tree"`
	FinalOutcome Text  `json:"final_outcome" is:"text,max=word"`
	OutputHash   Text  `json:"output_hash" is:"digest"`
	DurationMS   Count `json:"duration_ms"`

	// Suite says whether the guard was that of the reviewed commit, and SuiteFiles which of its files were not.
	Suite      Text           `json:"suite,omitzero" is:"oneof=unchanged|held|changed"`
	SuiteFiles Fact[[]string] `json:"suite_files,omitzero" is:"path,items=files"`
	// SuiteFilesCount is their true number, if that list was cut.
	SuiteFilesCount Count `json:"suite_files_count,omitzero"`

	// TestCmdHash stands for a command that TestCmd doesn't give exactly, as when a secret was redacted.
	TestCmdHash Text `json:"test_cmd_hash,omitzero" is:"slowhash"`
}

// Delivery is the pull request that carries the work.
type Delivery struct {
	PRURL    Text `json:"pr_url" is:"url,max=name"`
	OpenedAt Text `json:"opened_at" is:"time"`
}

// IDRule describes [ValidID] for messages.
const IDRule = "1 to 128 letters, digits, dots, dashes and underscores, starting with a letter or digit"

var idPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// ValidID reports whether s may name an org, a job or a fleet. "unknown" never does.
func ValidID(s string) bool { return len(s) <= 128 && s != Unknown && idPattern.MatchString(s) }

// ExecutionID returns the record_id of a job's record.
func ExecutionID(jobID string) string { return "ver_" + jobID }

// Timestamp writes a time as records do: RFC 3339 in UTC, to the millisecond.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
