package record

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/canon"
)

// Limits on a record's parts, in bytes or entries.
const (
	MaxTask         = 64 << 10
	MaxCommand      = 16 << 10 // the guard command, and a plan's summary
	MaxName         = 1 << 10  // any other text: a ref, a model, a URL, a submitter
	MaxWord         = 64       // a phase or an outcome
	MaxReasons      = 200
	MaxFilesTouched = 1000
	MaxPolicyFiles  = 100
)

// Validate returns the first way in which r breaks the format. Errors name the
// member and never quote its value.
func (r *Record) Validate() error {
	var c checker
	c.require(ValidID(r.OrgID), "org_id", "be "+IDRule)
	c.require(ValidID(r.JobID), "job_id", "be "+IDRule)
	c.require(r.RecordID == ExecutionID(r.JobID), "record_id", `be "ver_" and the job_id`)

	c.size("intent.task", r.Intent.Task, MaxTask)
	c.size("intent.source", r.Intent.Source, MaxName)
	c.size("intent.submitted_by", r.Intent.SubmittedBy, MaxName)
	c.time("intent.submitted_at", r.Intent.SubmittedAt)
	c.size("intent.idempotency_key", r.Intent.IdempotencyKey, MaxName)

	c.digest("governing_spec.plan_manifest_hash", r.GoverningSpec.PlanManifestHash)
	c.size("governing_spec.plan_summary", r.GoverningSpec.PlanSummary, MaxCommand)
	c.size("governing_spec.planner_model", r.GoverningSpec.PlannerModel, MaxName)
	c.size("governing_spec.planner_provider", r.GoverningSpec.PlannerProvider, MaxName)
	c.size("governing_spec.reference_mode", r.GoverningSpec.ReferenceMode, MaxName)

	c.subject(r.Subject)
	c.identity(r.Execution.Identity)
	c.host(r.Execution.Host)
	c.size("execution.sandbox.runtime", r.Execution.Sandbox.Runtime, MaxName)
	c.size("execution.sandbox.network", r.Execution.Sandbox.Network, MaxName)
	c.oneOf("execution.observed_by", r.Execution.ObservedBy, ObservedByRun, ObservedByAttest)
	for _, worker := range r.Execution.Workers.Or(nil) {
		c.worker(worker)
	}

	c.size("verification.test_cmd", r.Verification.TestCmd, MaxCommand)
	c.size("verification.dir", r.Verification.Dir, MaxCommand)
	c.oneOf("verification.checkout", r.Verification.Checkout, CheckoutClean, CheckoutWorkTree)
	c.size("verification.final_outcome", r.Verification.FinalOutcome, MaxWord)
	c.digest("verification.output_hash", r.Verification.OutputHash)
	c.count("verification.duration_ms", r.Verification.DurationMS)

	c.size("delivery.pr_url", r.Delivery.PRURL, MaxName)
	if text, ok := r.Delivery.PRURL.Get(); ok {
		u, err := url.Parse(text)
		c.require(err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil,
			"delivery.pr_url", "be an http or https URL with no credentials")
	}
	c.time("delivery.opened_at", r.Delivery.OpenedAt)
	return c.err
}

// checker keeps the first broken rule.
type checker struct{ err error }

func (c *checker) require(ok bool, member, rule string) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("%s must %s", member, rule)
	}
}

func (c *checker) subject(s Subject) {
	c.size("subject.repo", s.Repo, MaxName)
	repo := s.Repo.Or("")
	c.require(!strings.Contains(repo, "://") && !strings.ContainsAny(repo, "@?#"), "subject.repo", "be host/owner/name, with no scheme or credentials")
	c.size("subject.ref", s.Ref, MaxName)
	c.objectID("subject.base_commit", s.BaseCommit)
	c.objectID("subject.head_commit", s.HeadCommit)
	c.objectID("subject.head_tree", s.HeadTree)
	listed := int64(len(s.FilesTouched.Or(nil)))
	c.require(listed <= MaxFilesTouched, "subject.files_touched", "list at most 1,000 paths; files_touched_count holds the true number")
	c.require(s.FilesTouchedCount.Or(listed) >= listed, "subject.files_touched_count", "be at least the number of paths listed")
}

func (c *checker) identity(id Identity) {
	c.size("execution.fleet_id", id.FleetID, MaxName)
	c.oneOf("execution.mode", id.Mode, ModeManaged, ModeBYOC)
	c.require(ValidID(id.DaemonID.Or("")), "execution.daemon_id", "be the id that enrolment gave")
}

func (c *checker) host(h Host) {
	c.oneOf("execution.host.integrity", h.Integrity, IntegrityOK, IntegrityWarn, IntegrityFailed, IntegrityUnconfigured)
	c.digest("execution.host.policy_hash", h.PolicyHash)
	c.require(len(h.Policy.Or(nil)) <= MaxPolicyFiles, "execution.host.policy", "list at most 100 files")
	for _, file := range h.Policy.Or(nil) {
		c.require(file.Path != "" && canon.IsDigest(file.SHA256), "each entry of execution.host.policy", "have a path and a sha256:<hex> digest")
	}
	c.count("execution.host.audit_seq", h.AuditSeq)
	c.digest("execution.host.audit_head", h.AuditHead)
}

func (c *checker) worker(w Worker) {
	c.size("a worker's worker_id", w.WorkerID, MaxName)
	c.size("a worker's actor_model", w.ActorModel, MaxName)
	c.size("a worker's critic_model", w.CriticModel, MaxName)
	c.size("a worker's provider", w.Provider, MaxName)
	c.count("a worker's critic_rejections", w.CriticRejections)
	c.count("a worker's input_tokens", w.InputTokens)
	c.count("a worker's output_tokens", w.OutputTokens)
	c.require(w.CostUSD.Or(0) >= 0, "a worker's cost_usd", "not be negative")
	for _, step := range w.Steps.Or(nil) {
		c.count("a step's number", step.Step)
		c.size("a step's phase", step.Phase, MaxWord)
		c.size("a step's outcome", step.Outcome, MaxWord)
		c.digest("a step's detail_hash", step.DetailHash)
		c.size("a step's reasons", step.Reasons, MaxReasons)
	}
}

func (c *checker) size(member string, f Text, limit int) {
	if size := len(f.Or("")); size > limit {
		c.require(false, member, fmt.Sprintf("be at most %d bytes; it is %d", limit, size))
	}
}

func (c *checker) count(member string, f Count) { c.require(f.Or(0) >= 0, member, "not be negative") }

func (c *checker) digest(member string, f Text) {
	c.require(!f.known || canon.IsDigest(f.value), member, `be a digest, sha256:<64 hex digits>, or "unknown"`)
}

func (c *checker) objectID(member string, f Text) {
	c.require(!f.known || IsObjectID(f.value), member, `be a full git object id in lower-case hex, or "unknown"`)
}

func (c *checker) time(member string, f Text) {
	if f.known {
		_, err := time.Parse(time.RFC3339, f.value)
		c.require(err == nil, member, `be an RFC 3339 time, such as 2027-01-02T15:04:05Z, or "unknown"`)
	}
}

func (c *checker) oneOf(member string, f Text, values ...string) {
	if f.known && !slices.Contains(values, f.value) {
		c.require(false, member, "be one of "+strings.Join(values, ", ")+", unknown")
	}
}

// IsObjectID reports whether s is a full SHA-1 or SHA-256 git object id.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}
