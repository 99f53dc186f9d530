// Package receipt writes a job's record for a person to read. It says what was
// observed and by whom, and claims nothing that the record doesn't.
package receipt

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// A Receipt is a record whose signatures the caller has checked.
type Receipt struct {
	Record record.Record
	Hash   string
	// Keys says where the keys that it was checked with came from.
	Keys string
	// HostPinned is set when the daemon's key was checked against the user's own list.
	HostPinned bool
	// Checkpoint, unless nil, is one under which the record and its merges were proved to be in the chain.
	Checkpoint *proof.Checkpoint
	// History is nil when nobody looked for merges.
	History *History
}

// KeysPinned is the [Receipt.Keys] of keys that this host pinned.
const KeysPinned = "pinned by this host"

// What a receipt shows of long text and lists. The record has the rest.
const (
	maxLines = 10
	maxBytes = 1000
	maxItems = 10
)

// String returns the receipt, harmless to a terminal.
func (rc Receipt) String() string {
	var p page
	r := rc.Record
	headline := "Verified record"
	if r.RecordSignature == nil {
		headline = "UNSIGNED record"
	}
	p.line("%s of job %s in org %s", headline, r.JobID, r.OrgID)
	if r.RecordSignature == nil {
		p.line("The control plane did not sign it, so nothing shows that it is genuine.")
	}
	p.line("%s", Finding(r))
	if alarm := Alarm(r); alarm != "" {
		p.line("%s", alarm)
	}
	p.line("")
	p.intent(r.Intent, r.GoverningSpec)
	p.subject(r.Subject)
	p.guard(r.Verification)
	p.workers(r.Execution.Workers)
	p.row("Delivery", "%s", known(r.Delivery.PRURL, "%s, opened %s", r.Delivery.PRURL, r.Delivery.OpenedAt))
	p.host(r.Execution)
	if rc.History != nil {
		p.history(*rc.History)
	}
	p.line("")
	p.seal(rc)
	return strings.TrimSuffix(p.String(), "\n")
}

// Finding says in a sentence or two what the record shows of the tests.
func Finding(r record.Record) string {
	where := "on this tree"
	if !r.Subject.HeadTree.IsKnown() {
		where = "on a tree that is unknown"
	}
	var finding, caveat string
	switch outcome := r.Verification.FinalOutcome.String(); outcome {
	case record.OutcomePass:
		finding, caveat = "the test suite passed "+where, " Tests can't show that the task was done."
	case record.OutcomeFail:
		finding = "the test suite FAILED " + where
	case record.OutcomeNotRun:
		finding = "the job ended before the test suite ran"
		if lastStepIs(r, record.PhaseCritic, record.OutcomeRejected) {
			finding = "the critic REJECTED the work, so " + finding
		}
	case record.OutcomeTimeout:
		finding = "time ran out before the test suite gave a result"
	case record.Unknown:
		return "Whether the test suite passed is unknown."
	default:
		finding = fmt.Sprintf("the test suite ended as %q, which is not a pass", outcome)
	}
	switch r.Execution.ObservedBy.String() {
	case record.ObservedByRun:
		return "The host observed that " + finding + "." + caveat
	case record.ObservedByAttest:
		return "Another harness reported that " + finding + "; the host did not watch it." + caveat
	}
	return "The record says that " + finding + "; who observed it is unknown." + caveat
}

func lastStepIs(r record.Record, phase, outcome string) (is bool) {
	for _, worker := range r.Execution.Workers.Or(nil) {
		for _, step := range worker.Steps.Or(nil) {
			is = record.Is(step.Phase, phase) && record.Is(step.Outcome, outcome)
		}
	}
	return is
}

// Alarm says in a sentence what is wrong with the job's policy files, if anything.
func Alarm(r record.Record) string {
	switch r.Execution.Host.Integrity.String() {
	case record.IntegrityFailed:
		return "The job's policy files FAILED their integrity check."
	case record.IntegrityWarn:
		return "The job's policy files FAILED their integrity check, and the host was set only to warn."
	}
	return ""
}

func (p *page) intent(in record.Intent, spec record.GoverningSpec) {
	p.prose("Task", in.Task)
	p.row("Submitted", "by %s, source %s, at %s", in.SubmittedBy, in.Source, in.SubmittedAt)
	p.prose("Plan", spec.PlanSummary)
	if spec.PlanManifestHash.IsKnown() || spec.PlannerModel.IsKnown() {
		p.row("", "manifest %s, planner %s (%s)", spec.PlanManifestHash, spec.PlannerModel, spec.PlannerProvider)
	}
	if spec.ReferenceMode.IsKnown() || spec.ReferenceJobIDs.IsKnown() {
		p.row("", "reference mode %s, earlier jobs %s", spec.ReferenceMode, record.Clip(spec.ReferenceJobIDs.String(), maxBytes))
	}
}

func (p *page) subject(s record.Subject) {
	p.row("Repository", "%s, ref %s", s.Repo, s.Ref)
	p.row("Base commit", "%s", s.BaseCommit)
	p.row("Head commit", "%s", s.HeadCommit)
	p.row("Tree", "%s", s.HeadTree)
	paths := s.FilesTouched.Or(nil)
	p.row("Files", "%s", known(s.FilesTouchedCount, "%s touched", s.FilesTouchedCount))
	shown := min(len(paths), maxItems)
	for _, path := range paths[:shown] {
		p.row("", "%s", record.Clip(path, maxBytes))
	}
	if more := s.FilesTouchedCount.Or(int64(len(paths))) - int64(shown); more > 0 && shown > 0 {
		p.row("", "and %d more", more)
	}
}

func (p *page) guard(v record.Verification) {
	p.prose("Guard", v.TestCmd)
	p.row("", "outcome %s, duration %s, folder %s", v.FinalOutcome, known(v.DurationMS, "%s ms", v.DurationMS), v.Dir)
	if record.Is(v.Checkout, record.CheckoutWorkTree) {
		p.row("", "checkout work-tree: ignored files could have swayed it")
	} else {
		p.row("", "checkout %s", v.Checkout)
	}
	p.row("", "output %s", v.OutputHash)
}

func (p *page) workers(list record.Fact[[]record.Worker]) {
	workers := list.Or(nil)
	if len(workers) == 0 {
		p.row("Workers", "%s", known(list, "none"))
	}
	for _, w := range workers[:min(len(workers), maxItems)] {
		p.row("Worker", "%s: actor %s, critic %s, provider %s", w.WorkerID, w.ActorModel, w.CriticModel, w.Provider)
		if after := w.DependsOn.Or(nil); len(after) > 0 {
			p.row("", "after %s", record.Clip(strings.Join(after, ", "), maxBytes))
		}
		cost := known(w.CostUSD, "$%s", strconv.FormatFloat(w.CostUSD.Or(0), 'f', -1, 64))
		p.row("", "tokens in %s, out %s, cost %s, critic rejections %s", w.InputTokens, w.OutputTokens, cost, w.CriticRejections)
		steps := w.Steps.Or(nil)
		if earlier := len(steps) - maxItems; earlier > 0 {
			p.row("", "(%d earlier steps are in the record)", earlier)
			steps = steps[earlier:]
		}
		for _, step := range steps {
			reasons := ""
			if step.Reasons.IsKnown() {
				reasons = fmt.Sprintf(`: "%s"`, step.Reasons)
			}
			p.row("", "step %s %s %s%s", step.Step, step.Phase, step.Outcome, reasons)
		}
	}
	if more := len(workers) - maxItems; more > 0 {
		p.row("Workers", "and %d more", more)
	}
}

func (p *page) host(e record.Execution) {
	p.row("Host", "%s, mode %s, fleet %s", e.DaemonID, e.Mode, e.FleetID)
	p.row("Sandbox", "%s, network %s", e.Sandbox.Runtime, e.Sandbox.Network)
	if record.Is(e.Sandbox.Runtime, "none") {
		p.row("", "the signing key was within the agent's reach")
	}
	p.policy(e)
	p.row("Audit log", "%s", known(e.Host.AuditHead, "seq %s, head %s", e.Host.AuditSeq, e.Host.AuditHead))
}

func (p *page) policy(e record.Execution) {
	var meaning string
	switch state := e.Host.Integrity.String(); {
	case state == record.IntegrityUnconfigured:
		meaning = ": the host watches no policy files"
	case state == record.Unknown:
		meaning = ": no check after the job is on record"
	case state == record.IntegrityOK && record.Is(e.ObservedBy, record.ObservedByRun):
		meaning = ": checked before and after the job"
	case state == record.IntegrityOK && record.Is(e.ObservedBy, record.ObservedByAttest):
		meaning = ": checked when the report was signed, not during the job"
	}
	p.row("Policy", "integrity %s%s", e.Host.Integrity, meaning)
	p.row("", "hash %s", e.Host.PolicyHash)
	files := e.Host.Policy.Or(nil)
	for _, file := range files[:min(len(files), maxItems)] {
		p.row("", "%.19s %s", file.SHA256, record.Clip(file.Path, maxBytes))
	}
	if more := len(files) - maxItems; more > 0 {
		p.row("", "and %d more in the record", more)
	}
}

func (p *page) seal(rc Receipt) {
	r := rc.Record
	p.row("Record hash", "%s", rc.Hash)
	p.row("Sealed", "seq %d at %s", r.Seq, r.SealedAt)
	if rc.Checkpoint != nil {
		p.row("Inclusion", "checked: it is in the org's chain, under a signed checkpoint of size %d", rc.Checkpoint.Size)
	} else {
		p.row("Inclusion", "its place in the chain is not checked here")
	}
	trust := "which only the control plane vouches for"
	switch {
	case rc.HostPinned:
		trust = "pinned by --hosts"
	case r.RecordSignature == nil:
		trust = "which nobody vouches for"
	}
	p.row("Host key", "%s, %s", r.Execution.DaemonPubkey, trust)
	if r.RecordSignature != nil {
		p.row("Signing key", "%s, %s", r.RecordSignature.Key, rc.Keys)
	}
}

// known formats its arguments, or says "unknown" alone when fact is.
func known[T any](fact record.Fact[T], format string, args ...any) string {
	if !fact.IsKnown() {
		return record.Unknown
	}
	return fmt.Sprintf(format, args...)
}

// A page takes text only through line, which makes it harmless.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(escape.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (p *page) row(label, format string, args ...any) {
	p.line("  %-12s %s", label, fmt.Sprintf(format, args...))
}

// prose marks each further line of a user's text, so that none reads as the receipt's own.
func (p *page) prose(label string, fact record.Text) {
	text := strings.TrimRight(strings.ReplaceAll(fact.String(), "\r\n", "\n"), "\n")
	lines := strings.Split(record.Clip(text, maxBytes), "\n")
	p.row(label, "%s", lines[0])
	for _, line := range lines[1:min(len(lines), maxLines)] {
		p.row("", "| %s", line)
	}
	if len(lines) > maxLines || len(text) > maxBytes {
		p.row("", "(the record has the rest; see --json)")
	}
}
