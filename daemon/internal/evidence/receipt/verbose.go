package receipt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// What the verbose receipt shows of long text, and of workers, steps and policy files. The record has the rest.
const (
	maxLines = 10
	maxBytes = 1000
	maxItems = 10
)

// Verbose returns the whole receipt, with what is unknown too, safe for a terminal.
func (rc Receipt) Verbose() string {
	var p page
	r := rc.Record
	p.doubt(rc)
	p.head(rc.Summary(), r.RecordSignature == nil)
	p.line("")
	said := claims{&r, rc.Enrolment}
	for _, caution := range append(cautions(r), said.impossibleTimes()...) {
		p.row("Caution", "%s", caution)
	}
	p.intent(r.Intent, r.GoverningSpec, said)
	p.subject(r.Subject)
	p.guard(r.Verification)
	agent := r.Execution.Agent.Or(record.Agent{})
	if isTestOnly(r) {
		p.row("Agent", "%s", noAuthor)
	} else {
		p.row("Agent", "%s", known(r.Execution.Agent, "%s, version %s", agent.Name, agent.Version))
	}
	if session := sessionOf(r); session != "" {
		p.row("Session", "%s", session)
	}
	p.workers(r.Execution.Workers)
	p.row("Trail", "%s", known(r.Execution.Trail, "%s, hash %s", trailOf(r), r.Execution.Trail.Or(record.Trail{}).Hash))
	p.row("Delivery", "%s", known(r.Delivery.PRURL, "%s, opened %s", r.Delivery.PRURL, r.Delivery.OpenedAt))
	p.host(r.Execution)
	if rc.History != nil {
		p.history(*rc.History, said)
	}
	p.line("")
	p.proof(rc)
	p.trust(rc)
	p.seal(rc)
	return p.text()
}

func (p *page) intent(in record.Intent, spec record.GoverningSpec, said claims) {
	p.prose("Task", in.Task)
	p.row("Submitted", "by %s%s, source %s, at %s", in.SubmittedBy, said.submitter(), in.Source, in.SubmittedAt)
	p.row("Host owner", "%s", said.owner())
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
	p.row("Base tree", "%s", s.BaseTree)
	p.row("Reviewed", "commit %s, policy ref %s", s.ReviewedCommit, s.PolicyRef)
	p.row("Patch", "%s", s.Patch)
	p.row("Files", "%s", known(s.FilesTouchedCount, "%s touched", s.FilesTouchedCount))
	changes, described := s.Changes.Or(nil), map[string]bool{}
	for i, line := range statLines(changes) {
		c := changes[i]
		described[c.Path] = true
		p.row("", "%s", record.Shorten(line, maxBytes))
		p.row("", "  %s", joined(after("old blob ", c.OldBlob), after("blob ", c.Blob), after("patch ", c.Patch)))
		if c.Uncertain.Or(false) {
			p.row("", "  someone else may have made this change")
		}
	}
	others := slices.DeleteFunc(slices.Clone(s.FilesTouched.Or(nil)), func(path string) bool { return described[path] })
	p.list(others, s.FilesTouchedCount.Or(0)-int64(len(changes)))
	if files := s.PolicyEdits.Or(nil); len(files) > 0 || s.PolicyEditsCount.Or(0) > 0 {
		p.row("Policy edits", "%d", max(int64(len(files)), s.PolicyEditsCount.Or(0)))
		p.list(files, s.PolicyEditsCount.Or(0))
	}
	if files := s.EarlierFiles.Or(nil); len(files) > 0 || s.EarlierFilesCount.IsKnown() {
		p.row("Earlier", "%s differed from the reviewed commit before the job", s.EarlierFilesCount)
		p.list(files, s.EarlierFilesCount.Or(0))
	}
	if files := s.IgnoredTouched.Or(nil); len(files) > 0 || s.IgnoredTouchedCount.Or(0) > 0 {
		p.row("Ignored", "%s written or removed", s.IgnoredTouchedCount)
		p.list(files, s.IgnoredTouchedCount.Or(0))
	}
	if branches := s.BranchesTouched.Or(nil); len(branches) > 0 || s.BranchesTouchedCount.Or(0) > 0 {
		p.row("Branches", "%s moved or removed", s.BranchesTouchedCount)
		for _, b := range branches {
			p.row("", "%s restores %s", b.Was, b.Name)
		}
	}
	if places := s.UntestedWork.Or(nil); len(places) > 0 {
		p.row("Not tested", "%s", places[0])
		p.list(places[1:], s.UntestedWorkCount.Or(0)-1)
	}
}

// list shows every path that the record has of count.
func (p *page) list(paths []string, count int64) {
	for _, path := range paths {
		p.row("", "%s", record.Shorten(path, maxBytes))
	}
	if more := count - int64(len(paths)); more > 0 {
		p.row("", "and %d that the record doesn't list", more)
	}
}

func (p *page) guard(v record.Verification) {
	p.prose("Guard", v.TestCmd)
	if v.TestCmdHash.IsKnown() {
		p.row("", "that is not the exact command, whose hash is %s", v.TestCmdHash)
	}
	p.row("", "outcome %s, duration %s, folder %s", v.FinalOutcome, known(v.DurationMS, "%s ms", v.DurationMS), v.Dir)
	p.row("", "checkout %s", v.Checkout)
	p.row("", "output %s", v.OutputHash)
	p.row("Suite", "%s", v.Suite)
	p.list(v.SuiteFiles.Or(nil), v.SuiteFilesCount.Or(0))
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

var observers = map[string]string{
	record.ObservedByRun:    ": the host watched the job",
	record.ObservedByAttest: ": another harness reported it",
	record.ObservedByHook:   ": the agent's own hooks reported it",
}

func (p *page) host(e record.Execution) {
	p.row("Host", "%s, mode %s, fleet %s", e.DaemonID, e.Mode, e.FleetID)
	p.row("Observed by", "%s%s", e.ObservedBy, observers[e.ObservedBy.String()])
	p.row("Sandbox", "%s, network %s", e.Sandbox.Runtime, e.Sandbox.Network)
	p.hosts(e.Sandbox)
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
	case state == record.IntegrityOK && record.Is(e.ObservedBy, record.ObservedByHook):
		meaning = ": checked after the turn, by a program within the agent's reach"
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
