package sample

import (
	"fmt"
	"math"
	"strings"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
)

var (
	verbs  = []string{"Fix", "Add tests for", "Speed up", "Simplify", "Document", "Handle timeouts in", "Remove dead code from"}
	topics = []string{
		"the rounding of cart totals", "the refund webhook", "invoice exports", "the login rate limiter", "search pagination",
		"the retry queue", "currency conversion", "the nightly reconciliation of settlement files, which drops rows at a change of the clocks",
	}
	folders = []string{"cart", "billing/invoices", "auth", "search", "internal/settlement/reconciliation/importers"}
	files   = []string{"total.go", "handler.go", "store.go", "retry.go", "format.go"}
	models  = []struct{ agent, provider, name string }{
		{"claude-code", "anthropic", "claude-sonnet-4-5-20250929"},
		{"claude-code", "bedrock", "eu.anthropic.claude-opus-4-1-20250805-v1:0"},
		{"codex", "openai", "gpt-5-codex"},
		{"aider", "openrouter", "openrouter/qwen/qwen3-coder-480b-a35b-instruct"},
	}
)

// A job is a record, and its place among the drafts.
type job struct {
	*record.Record
	draft int
}

// An ending turns a job that passed into another kind.
type ending func(r *record.Record)

var endings = []ending{passed, passed, failedGuard, timedOut, crashed, rejected, undelivered, refused, suiteChanged, suiteHeld, untested}

// ending is that of a job whose work gets merged.
func (o *org) ending() ending {
	if o.percent(85) {
		return passed
	}
	return pick(o, []ending{failedGuard, suiteChanged, suiteChanged, suiteHeld, untested})
}

func passed(*record.Record) {}

func failedGuard(r *record.Record) {
	ends(r, record.OutcomeFail, proposed(), step(record.PhaseGuard, record.OutcomeFail))
}

func timedOut(r *record.Record) {
	ends(r, record.OutcomeTimeout, proposed(), step(record.PhaseGuard, record.OutcomeTimeout))
}

func crashed(r *record.Record) {
	ends(r, record.OutcomeNotRun, step(record.PhaseActor, record.OutcomeFail))
}

func rejected(r *record.Record) {
	ends(r, record.OutcomeNotRun, proposed(), step(record.PhaseCritic, record.OutcomeRejected))
	worker(r).CriticRejections, worker(r).CriticModel = count(1), text(record.NoModel)
}

func undelivered(r *record.Record) {
	ends(r, record.OutcomePass, proposed(), step(record.PhaseGuard, record.OutcomePass), step(record.PhaseDeliver, record.OutcomeFail))
}

func refused(r *record.Record) {
	ends(r, record.OutcomeNotRun, proposed())
	r.Execution.Host.Integrity = text(record.IntegrityFailed)
}

func suiteChanged(r *record.Record) { editsSuite(r, record.SuiteChanged, record.OutcomeFail) }
func suiteHeld(r *record.Record)    { editsSuite(r, record.SuiteHeld, record.OutcomePass) }

func editsSuite(r *record.Record, suite, outcome string) {
	ends(r, record.OutcomePass, proposed(), step(record.PhaseGuard, record.OutcomePass), step(record.PhaseSuite, outcome))
	r.Verification.Suite, r.Verification.SuiteFiles = text(suite), record.Known([]string{"cart/total_test.go"})
}

func untested(r *record.Record) {
	ends(r, record.Unknown, proposed())
	r.Verification = record.Verification{}
}

func ends(r *record.Record, outcome string, steps ...record.Step) {
	worker(r).Steps, r.Verification.FinalOutcome = record.Known(steps), text(outcome)
	if outcome == record.OutcomeNotRun {
		r.Verification = record.Verification{TestCmd: r.Verification.TestCmd, FinalOutcome: text(outcome)}
	}
}

func worker(r *record.Record) *record.Worker { return &r.Execution.Workers.Or(nil)[0] }

func proposed() record.Step { return step(record.PhaseActor, record.OutcomeProposed) }

func step(phase, outcome string) record.Step {
	return record.Step{Step: count(1), Phase: text(phase), Outcome: text(outcome)}
}

// job adds one. It is signed only at the next flush, and may be edited until then.
func (o *org) job(h *host, in *repo, end ending) job {
	r := &record.Record{Header: record.Header{OrgID: o.Org}, JobID: "job_" + o.hex(20)}
	task := pick(o, verbs) + " " + pick(o, topics)
	r.Intent = record.Intent{Task: text(task), Source: text("cli"), SubmittedBy: text(h.Owner), SubmittedAt: o.tick()}
	r.Subject, r.Execution = o.subject(in, task), o.execution(h)
	r.Verification = record.Verification{
		TestCmd: text("go test ./..."), Dir: text("."), Checkout: text(record.CheckoutClean), Suite: text(record.SuiteUnchanged),
		OutputHash: o.digest(), DurationMS: count(2000 + o.IntN(200_000)),
	}
	ends(r, record.OutcomePass, proposed(), step(record.PhaseGuard, record.OutcomePass))
	end(r)
	o.add(func() (ledger.Entry, error) { return attested(record.Attest(*r, h.key)) })
	return job{r, len(o.drafts) - 1}
}

func (o *org) subject(in *repo, task string) record.Subject {
	var paths []string
	var changes []record.Change
	folder := pick(o, folders)
	for _, file := range files[:1+o.IntN(3)] {
		path := folder + "/" + file
		paths = append(paths, path)
		added, deleted := count(o.IntN(120)), count(o.IntN(40))
		changes = append(changes, record.Change{Path: path, Status: record.StatusModified, Added: added, Deleted: deleted})
	}
	return record.Subject{
		Repo: text(in.name), Ref: text(fmt.Sprintf("refs/heads/%.30s", strings.ToLower(strings.ReplaceAll(task, " ", "-")))),
		BaseCommit: in.tip, ReviewedCommit: in.tip, BaseTree: o.commit(), HeadCommit: o.commit(), HeadTree: o.commit(), Patch: o.digest(),
		FilesTouched: record.Known(paths), FilesTouchedCount: count(len(paths)), Changes: record.Known(changes),
	}
}

func (o *org) execution(h *host) record.Execution {
	model := pick(o, models)
	w := record.Worker{
		WorkerID: text("w1"), ActorModel: text(model.name), Provider: text(model.provider), CriticRejections: count(0),
		InputTokens: count(20_000 + o.IntN(900_000)), OutputTokens: count(500 + o.IntN(30_000)),
	}
	if model.agent != "codex" { // which reports no cost
		w.CostUSD = record.Known(float64(5+o.IntN(400)) / 100)
	}
	contacted := []record.NetworkHost{{Host: "models.example:443", Allowed: record.Known(true), Connections: count(1 + o.IntN(40))}}
	if o.percent(10) {
		contacted = append(contacted, record.NetworkHost{Host: "telemetry.example", Allowed: record.Known(false), Connections: count(2)})
	}
	return record.Execution{
		Identity: h.identity(), Owner: text(h.Owner), ObservedBy: text(record.ObservedByRun),
		Sandbox: record.Sandbox{Runtime: text(record.RuntimeNamespaces), Network: text(record.NetworkListed), Hosts: record.Known(contacted)},
		Host:    record.Host{Integrity: text(record.IntegrityOK), PolicyHash: o.digest()},
		Workers: record.Known([]record.Worker{w}),
		Agent:   record.Known(record.Agent{Name: text(model.agent)}),
		Trail:   record.Known(record.Trail{Hash: o.digest(), Calls: count(3 + o.IntN(90)), Refused: count(o.IntN(12) / 10)}),
	}
}

// session adds some turns of an interactive agent, and a test of their work.
func (o *org) session(h *host, in *repo) (jobs []job) {
	id, turns := text(o.hex(32)), 2+o.IntN(4)
	var cost float64
	for turn := 1; turn <= turns; turn++ {
		j := o.job(h, in, untested)
		jobs = append(jobs, j)
		first := jobs[0].Record
		worker(j.Record).ActorModel, worker(j.Record).Provider = worker(first).ActorModel, worker(first).Provider
		j.Subject.Ref, j.Execution.Agent = first.Subject.Ref, first.Execution.Agent
		j.Execution.ObservedBy, j.Execution.Sandbox = text(record.ObservedByHook), record.Sandbox{Runtime: text(record.RuntimeNone)}
		place := record.Session{ID: id, Turn: count(turn), Ending: text(record.TurnFinished)}
		// A turn has no cost of its own, and only one agent gives the session's when it quits.
		cost += worker(j.Record).CostUSD.Or(0)
		worker(j.Record).CostUSD = record.Fact[float64]{}
		if turn == turns && first.Execution.Agent.Or(record.Agent{}).Name.String() == "claude-code" {
			place.Last, place.CostUSD = record.Known(true), record.Known(math.Round(100*cost)/100)
		}
		j.Execution.Session = record.Known(place)
	}
	last, test := jobs[turns-1].Subject, o.job(h, in, passed)
	test.Intent.Task = text("Test the work tree")
	test.Subject = record.Subject{
		Repo: last.Repo, Ref: last.Ref, ReviewedCommit: last.ReviewedCommit, BaseCommit: last.HeadCommit, HeadCommit: last.HeadCommit,
		BaseTree: last.HeadTree, HeadTree: last.HeadTree, FilesTouched: record.Known([]string{}), FilesTouchedCount: count(0),
	}
	test.Execution.Workers, test.Execution.Agent = record.Known([]record.Worker{}), record.Fact[record.Agent]{}
	test.Execution.Trail = record.Fact[record.Trail]{}
	return append(jobs, test)
}
