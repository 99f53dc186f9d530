// Package record defines what a record says and how it is signed.
//
// The structs here are for building records and for showing them. Hashing and
// verifying work on the JSON as received, a [canon.Object], never on a struct.
package record

import (
	"regexp"
	"time"
)

// The kinds of record, by their "ver".
const (
	VerExecution = "kiwi.ver/v1"
	VerMerge     = "kiwi.ver/merge/v1"
	VerAnchor    = "countersign/anchor/v1"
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
)

// Values of "execution.sandbox.runtime" and "execution.sandbox.network" that `run` writes.
const (
	RuntimeNamespaces = "linux-namespaces"
	RuntimeNone       = "none"
	NetworkAllow      = "allow"
	NetworkDeny       = "deny"
)

// Values of "verification.checkout".
const (
	CheckoutClean    = "clean"
	CheckoutWorkTree = "work-tree"
)

// The phases of a step.
const (
	PhaseActor   = "actor"
	PhaseCritic  = "critic"
	PhaseGuard   = "test"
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
	JobID         string        `json:"job_id"`
	Intent        Intent        `json:"intent"`
	GoverningSpec GoverningSpec `json:"governing_spec"`
	Subject       Subject       `json:"subject"`
	Execution     Execution     `json:"execution"`
	Verification  Verification  `json:"verification"`
	Delivery      Delivery      `json:"delivery"`
}

// Intent is what was asked, and by whom.
type Intent struct {
	Task           Text `json:"task"`
	Source         Text `json:"source"`
	SubmittedBy    Text `json:"submitted_by"`
	SubmittedAt    Text `json:"submitted_at"`
	IdempotencyKey Text `json:"idempotency_key"`
}

// GoverningSpec is the plan that the job followed.
type GoverningSpec struct {
	PlanManifestHash Text           `json:"plan_manifest_hash"`
	PlanSummary      Text           `json:"plan_summary"`
	PlannerModel     Text           `json:"planner_model"`
	PlannerProvider  Text           `json:"planner_provider"`
	ReferenceMode    Text           `json:"reference_mode"`
	ReferenceJobIDs  Fact[[]string] `json:"reference_job_ids"`
}

// Subject is the code that the job worked on.
type Subject struct {
	Repo              Text           `json:"repo"`
	Ref               Text           `json:"ref"`
	BaseCommit        Text           `json:"base_commit"`
	HeadCommit        Text           `json:"head_commit"`
	HeadTree          Text           `json:"head_tree"`
	FilesTouched      Fact[[]string] `json:"files_touched"`
	FilesTouchedCount Count          `json:"files_touched_count"`
}

// Identity is the host that signs, as its enrolment describes it.
type Identity struct {
	FleetID      Text `json:"fleet_id"`
	Mode         Text `json:"mode"`
	DaemonID     Text `json:"daemon_id"`
	DaemonPubkey Text `json:"daemon_pubkey"`
}

// Execution is where and how the job ran.
type Execution struct {
	Identity
	Sandbox    Sandbox        `json:"sandbox"`
	ObservedBy Text           `json:"observed_by"`
	Host       Host           `json:"host"`
	Workers    Fact[[]Worker] `json:"workers"`
}

// Sandbox is the confinement that was in force.
type Sandbox struct {
	Runtime Text `json:"runtime"`
	Network Text `json:"network"`
}

// Host is the state of the host's policy files and audit log.
type Host struct {
	Integrity  Text               `json:"integrity"`
	PolicyHash Text               `json:"policy_hash"`
	Policy     Fact[[]PolicyFile] `json:"policy"`
	AuditSeq   Count              `json:"audit_seq"`
	AuditHead  Text               `json:"audit_head"`
}

// A PolicyFile is one file that governed the agent.
type PolicyFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// A Worker is one actor–critic loop.
type Worker struct {
	WorkerID         Text           `json:"worker_id"`
	DependsOn        Fact[[]string] `json:"depends_on"`
	ActorModel       Text           `json:"actor_model"`
	CriticModel      Text           `json:"critic_model"`
	Provider         Text           `json:"provider"`
	CriticRejections Count          `json:"critic_rejections"`
	InputTokens      Count          `json:"input_tokens"`
	OutputTokens     Count          `json:"output_tokens"`
	CostUSD          Fact[float64]  `json:"cost_usd"`
	Steps            Fact[[]Step]   `json:"steps"`
}

// A Step is one phase of one round of the loop; Step numbers the round from 1.
type Step struct {
	Step       Count `json:"step"`
	Phase      Text  `json:"phase"`
	Outcome    Text  `json:"outcome"`
	DetailHash Text  `json:"detail_hash"`
	Reasons    Text  `json:"reasons"`
}

// Verification is what the guard command showed.
type Verification struct {
	TestCmd      Text  `json:"test_cmd"`
	Dir          Text  `json:"dir"`
	Checkout     Text  `json:"checkout"`
	FinalOutcome Text  `json:"final_outcome"`
	OutputHash   Text  `json:"output_hash"`
	DurationMS   Count `json:"duration_ms"`
}

// Delivery is the pull request that carries the work.
type Delivery struct {
	PRURL    Text `json:"pr_url"`
	OpenedAt Text `json:"opened_at"`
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
