package host

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/shared/record"
)

// A sessionGate admits a session under `run` like a job, and then checks it turn by turn. It moves nothing and puts nothing back:
// the person works in the same tree, and a file doesn't say who wrote it. Its methods must not run at the same time.
type sessionGate struct {
	*jobGate
	alertf    func(format string, args ...any)
	turnEdits []string
	doubts    bool
	// retaken are the files of [repopolicy.Watch.Retaken] that the person has been told of.
	retaken []string
}

// BeginTurn takes the policy files as the person has left them, and forgets the turn before.
func (g *sessionGate) BeginTurn(ctx context.Context) {
	clear(g.told)
	g.checked = integrity.Check(ctx, g.host.Home, integrity.Options{})
	report, err := g.watch.BeginTurn(ctx)
	result := g.checked
	result.Add(g.problems(report, err)...)
	g.facts = repoFacts(g.host.Home, result, g.top, g.repoPaths, report.Files)
	g.keepEdits(report)
	g.tell(result, "before", "the policy files can't be vouched for, so this turn's record will say so:", "")
	if err == nil {
		g.tellRetaken()
	}
}

// tellRetaken names each such file once. It is no failure, since the person may have written it.
func (g *sessionGate) tellRetaken() {
	for _, path := range g.watch.Retaken() {
		if slices.Contains(g.retaken, path) {
			continue
		}
		g.retaken = append(g.retaken, path)
		p := integrity.Problem{Path: filepath.Join(g.top, path), Kind: kindUnreviewed, Cause: "changed during the session"}
		g.host.Notef("%q changed during the session, and no review covers it; it can run programs outside the sandbox, "+
			"so read it unless the change is yours", p.Path)
		if _, err := g.host.AuditLog().Append(g.failure(record.IntegrityWarn, "between", []integrity.Problem{p})); err != nil {
			g.host.Notef("the audit log didn't take that: %v", err)
		}
	}
}

// Recheck looks at what has changed since the turn began. A failure stands until the next one does.
func (g *sessionGate) Recheck(ctx context.Context) {
	result := g.recheckRegistry(ctx)
	report, err := g.watch.Check(ctx)
	result.Add(g.problems(report, err)...)
	g.keepEdits(report)
	if len(result.Problems) > 0 {
		g.facts.Integrity = record.Known(result.State)
	}
	advice := "\nThey were left as they are: read them, and restore what isn't yours" + g.howToOpen(report.Problems)
	g.tell(result, "after", "the policy files changed during this turn, and its record says so:", advice)
}

// EndTurn comes after a turn's last [sessionGate.Recheck], and returns its policy edits.
func (g *sessionGate) EndTurn() record.Fact[[]string] {
	if err := g.watch.EndTurn(); err != nil {
		g.host.Notef("can't note how the turn left the policy files: %v", err)
	}
	if len(g.open) == 0 {
		return record.Fact[[]string]{}
	}
	return pathList(g.turnEdits)
}

// IsClosed reports whether a path from the top is that of a policy file which the agent may not change.
func (g *sessionGate) IsClosed(path string) bool { return g.watch.IsClosed(path) }

// Doubts reports whether such a file changed between turns. The agent's own word says where those are.
func (g *sessionGate) Doubts() bool { return g.doubts }

// keepEdits counts what a person changed too, since a test's pass must not vouch for any file that isn't the reviewed one.
func (g *sessionGate) keepEdits(report repopolicy.Report) {
	g.edits, g.turnEdits = report.Edits, report.TurnEdits
	g.doubts = len(report.Excused)+len(g.watch.Retaken()) > 0
	for _, p := range report.Excused {
		g.edits = append(g.edits, p.Path)
	}
}

// tell shows and logs the problems that the person hasn't seen in this turn.
func (g *sessionGate) tell(result integrity.Result, when, heading, advice string) {
	news := slices.DeleteFunc(slices.Clone(result.Problems), func(p integrity.Problem) bool { return g.told[p] })
	if len(news) == 0 {
		return
	}
	g.alertf("%s%s%s", heading, g.list(news), advice)
	if _, err := g.host.AuditLog().Append(g.failure(result.State, when, news)); err != nil {
		g.host.Notef("the audit log didn't take this failure: %v", err)
	}
}
