package receipt

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
)

// A Summary is what a short receipt says of a job. Its text is not yet escaped.
// The dashboard's summary.js makes the same one, and testdata/summaries.json holds both to it.
type Summary struct {
	Verdict Verdict `json:"verdict"`
	// Findings explain the verdict, and the first completes its line.
	Findings []string `json:"findings"`
	Rows     []Row    `json:"rows"`
}

// A Row with no label goes on from the one before.
type Row struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}

// What a summary shows of long text and lists.
const (
	shortBytes = 200
	shortItems = 5
)

// Summarise words a job's record and its merges, leaving out what is unknown. Its host's enrolment may be nil.
func Summarise(r record.Record, merges []record.Merge, enrolment *record.Admin) Summary {
	said := claims{&r, enrolment}
	verdict, clauses := judge(r)
	s := Summary{Verdict: verdict, Findings: sentences(clauses)}
	if verdict == Passed && !isTestOnly(r) {
		s.Findings[len(s.Findings)-1] += " Tests can't show that the task was done."
	}
	s.add("Task", taskOf(r))
	s.people(said)
	s.add("Agent", agentOf(r))
	s.add("Session", sessionOf(r))
	if last := r.LastStep(); record.Is(last.Outcome, record.OutcomeRejected) {
		s.add("Objection", short(oneLine(last.Reasons.Or(""))))
	}
	subject := r.Subject
	s.add("Repository", joined(
		after("", subject.Repo), after("ref ", subject.Ref), shortID("commit ", subject.HeadCommit), shortID("tree ", subject.HeadTree)))
	if !isTestOnly(r) {
		s.diffstat(subject)
	}
	s.add("Uncertain", uncertain(subject))
	s.add("Policy", counted(subject.PolicyEdits, subject.PolicyEditsCount, "of instructions or settings, edited"))
	if !r.IsTurn() { // each turn finds the work of those before it
		s.add("Earlier", earlier(subject))
	}
	s.add("Ignored", ignored(subject))
	s.add("Branches", branches(subject))
	s.add("Guard", guardOf(r.Verification))
	s.add("Trail", trailOf(r))
	s.network(r.Execution.Sandbox)
	for _, caution := range append(cautions(r), said.impossibleTimes()...) {
		s.add("Caution", caution)
	}
	if len(merges) == 0 {
		s.add("Pull request", after("", r.Delivery.PRURL))
	}
	for _, m := range merges {
		s.merge(m, said)
	}
	return s
}

func (s *Summary) add(label, text string) {
	if text != "" {
		s.Rows = append(s.Rows, Row{label, text})
	}
}

const noAuthor = "none: this is a test of the tree, and says nothing of who wrote it"

// isTestOnly reports whether no agent ran, as under `countersign test`.
func isTestOnly(r record.Record) bool {
	workers, known := r.Execution.Workers.Get()
	return known && len(workers) == 0 && record.Is(r.Execution.ObservedBy, record.ObservedByRun)
}

func agentOf(r record.Record) string {
	if isTestOnly(r) {
		return noAuthor
	}
	agent := r.Execution.Agent.Or(record.Agent{})
	name := after("", agent.Name)
	if name != "" {
		name += after(" ", agent.Version)
	}
	workers := r.Execution.Workers.Or(nil)
	var models []string
	for _, w := range workers {
		if model, known := w.ActorModel.Get(); known && !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	var rounds string
	if n := r.LastStep().Step.Or(0); n > 1 {
		rounds = fmt.Sprint(n, " rounds")
	}
	return joined(name, names(models, len(models)), rounds, tokensOf(r), costOf(workers))
}

func costOf(workers []record.Worker) string {
	var sum float64
	var known int
	for _, w := range workers {
		if cost, ok := w.CostUSD.Get(); ok {
			sum += cost
			known++
		}
	}
	dollars := fmt.Sprintf("$%.2f", math.Round(sum*100)/100)
	switch {
	case known == 0:
		return ""
	case known < len(workers):
		return "at least " + dollars
	case sum > 0 && sum < 0.01:
		return "under $0.01"
	}
	return dollars
}

func (s *Summary) diffstat(subject record.Subject) {
	if tree, known := subject.BaseTree.Get(); known && record.Is(subject.HeadTree, tree) {
		s.add("Changes", "none: the job wrote nothing in this tree")
		return
	}
	changes, lines := subject.Changes.Or(nil), subject.FilesTouched.Or(nil)
	if len(changes) > 0 {
		lines = statLines(changes[:min(len(changes), shortItems)])
	}
	listed := max(len(changes), len(subject.FilesTouched.Or(nil)))
	count := max(listed, int(subject.FilesTouchedCount.Or(0)))
	switch {
	case count == 0 && subject.FilesTouchedCount.IsKnown():
		s.add("Changes", "none of the job's own")
	case count > 0 && !subject.FilesTouchedCount.IsKnown():
		s.add("Changes", joined("at least "+escape.Count(count, "file"), lineTotals(changes, false)))
	case count > 0:
		s.add("Changes", joined(escape.Count(count, "file"), lineTotals(changes, len(changes) == count)))
	}
	lines = lines[:min(len(lines), shortItems)]
	for _, line := range lines {
		s.add("", short(line))
	}
	if more := count - len(lines); more > 0 && len(lines) > 0 {
		s.add("", fmt.Sprintf("and %d more", more))
	}
}

// statLines puts each path last, so that no name can pass for a count.
func statLines(changes []record.Change) []string {
	stats, width := make([]string, len(changes)), 0
	for i, c := range changes {
		stats[i] = map[string]string{record.StatusAdded: "A", record.StatusModified: "M", record.StatusDeleted: "D"}[c.Status]
		if c.Added.IsKnown() && c.Deleted.IsKnown() {
			stats[i] += fmt.Sprintf(" +%s -%s", c.Added, c.Deleted)
		}
		width = max(width, len(stats[i]))
	}
	for i, c := range changes {
		stats[i] = fmt.Sprintf("%-*s  %s", width, stats[i], c.Path)
	}
	return stats
}

func lineTotals(changes []record.Change, whole bool) string {
	var added, deleted int64
	for _, c := range changes {
		added += c.Added.Or(0)
		deleted += c.Deleted.Or(0)
	}
	switch {
	case added+deleted == 0:
		return ""
	case !whole:
		return fmt.Sprintf("at least +%d -%d", added, deleted)
	}
	return fmt.Sprintf("+%d -%d", added, deleted)
}

func earlier(subject record.Subject) string {
	return counted(subject.EarlierFiles, subject.EarlierFilesCount, "differed from the reviewed commit before the job")
}

func ignored(subject record.Subject) string {
	return counted(subject.IgnoredTouched, subject.IgnoredTouchedCount, "that git ignores, written or removed")
}

// counted says something of a number of files, and names the first few. With none it returns "".
func counted(listed record.Fact[[]string], total record.Count, what string) string {
	files := listed.Or(nil)
	count := max(len(files), int(total.Or(0)))
	if count == 0 {
		return ""
	}
	text := escape.Count(count, "file") + " " + what
	if len(files) > 0 {
		text += ": " + names(files, count)
	}
	return text
}

func branches(subject record.Subject) string {
	var list []string
	for _, b := range subject.BranchesTouched.Or(nil) {
		list = append(list, record.Clip(b.Was, 12)+" restores "+b.Name)
	}
	count := max(len(list), int(subject.BranchesTouchedCount.Or(0)))
	if count == 0 {
		return ""
	}
	text := fmt.Sprint(count, " moved or removed")
	if len(list) > 0 {
		text += ": " + names(list, count)
	}
	return text
}

func guardOf(v record.Verification) string {
	command := after("", v.TestCmd)
	if dir := v.Dir.Or("."); command != "" && dir != "." {
		return command + " (in " + short(dir) + ")"
	}
	return command
}

// cautions are the conditions of a job that make its verdict worth less.
func cautions(r record.Record) (list []string) {
	unconfined := record.Is(r.Execution.Sandbox.Runtime, record.RuntimeNone) || record.Is(r.Execution.ObservedBy, record.ObservedByHook)
	if unconfined {
		who := "agent"
		if isTestOnly(r) {
			who = "guard"
		}
		list = append(list, "no sandbox: the signing key was within the "+who+"'s reach")
		if record.Is(r.Verification.Checkout, record.CheckoutClean) && record.Is(r.Execution.ObservedBy, record.ObservedByRun) {
			list = append(list, "the clean checkout stood at a temporary path, with the work tree in the guard's sight")
		}
	}
	if record.Is(r.Execution.Sandbox.Network, record.NetworkAllow) && !unconfined {
		list = append(list, "open network: the job could reach any host, and none is on record")
	}
	if record.Is(r.Verification.Checkout, record.CheckoutWorkTree) {
		list = append(list, "the guard ran in place, so ignored files could have swayed it")
	}
	if record.Is(r.Subject.PolicyRef, record.SelfReviewed) && r.Subject.ReviewedCommit.IsKnown() && !r.IsTurn() {
		list = append(list, shortID("commit ", r.Subject.ReviewedCommit)+" vouched for itself: nothing shows that anybody reviewed it")
	}
	if !r.Execution.Host.Integrity.IsKnown() {
		list = append(list, "no check of the policy files after the job is on record")
	}
	return list
}

func (s *Summary) merge(m record.Merge, said claims) {
	s.add("Merge", joined(mergeFindings[stateOf(m)], after("by ", m.ApprovedBy), after("in ", m.PRURL)))
	if m.RecordSignature == nil {
		s.add("Caution", unsignedLink)
	}
	reviews, known := m.Reviews.Get()
	if known && len(reviews) == 0 {
		s.add("Approved by", "nobody")
	}
	approvers := make([]string, len(reviews))
	for i, review := range reviews {
		approvers[i] = short(review.By.String()) + said.self(review.By)
		switch {
		case !review.Commit.IsKnown() || !m.MergedHead.IsKnown():
			approvers[i] += " (whether of the last commit is unknown)"
		case review.Commit != m.MergedHead:
			approvers[i] += " (STALE: not of the last commit)"
		}
	}
	s.add("Approved by", joined(approvers...))
}

func short(text string) string { return record.Shorten(text, shortBytes) }

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }), " ")
}

// after returns a fact after a prefix, or "" if it is unknown.
func after(prefix string, fact record.Text) string {
	if !fact.IsKnown() {
		return ""
	}
	return prefix + short(fact.String())
}

func shortID(prefix string, id record.Text) string {
	return after(prefix, record.Known(record.Clip(id.Or(""), 12)))
}

func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// names lists the first few of count things.
func names(list []string, count int) string {
	shown := make([]string, min(len(list), shortItems))
	for i := range shown {
		shown[i] = short(list[i])
	}
	if more := count - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", joined(shown...), more)
	}
	return joined(shown...)
}
