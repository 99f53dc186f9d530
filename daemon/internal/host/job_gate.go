package host

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// kindUnreviewed is the kind of an [integrity.Problem] in the job's tree.
const kindUnreviewed = "unreviewed"

// A jobGate is the integrity gate around one job: it checks the host's and the
// repository's policy files, logs the job, and gives its execution.host.
type jobGate struct {
	host               *Host
	checked            integrity.Result // the host's own gate, just passed
	jobID, dir, folder string
	repoPaths          []string
	guardOnly, critic  bool
	headless           bool     // an agent runs, and asks nobody
	open               []string // the policy files that the job may change

	top   string
	watch *repopolicy.Watch
	facts record.Host
	edits []string
	told  map[integrity.Problem]bool
}

func newJobGate(h *Host, checked integrity.Result, spec job.Spec, repoPaths []string) *jobGate {
	g := &jobGate{host: h, checked: checked, jobID: spec.ID, dir: spec.Dir, folder: spec.Folder, repoPaths: repoPaths}
	g.guardOnly, g.critic, g.open = spec.Agent == nil, spec.Critic != "", spec.AllowEdit
	g.headless = spec.Agent != nil && !spec.InSession
	g.told = map[integrity.Problem]bool{}
	for _, p := range checked.Problems {
		g.told[p] = true
	}
	return g
}

func hostFacts(h state.Home, checked integrity.Result, top string, inRepo []record.PolicyFile) record.Host {
	files, hash := integrity.Policy(slices.Concat(checked.Files, inRepo), integrity.RootsOf(h, top))
	return record.Host{Integrity: record.Known(checked.State), Policy: record.Known(files), PolicyHash: record.Known(hash)}
}

// repoFacts is hostFacts with a repository's policy files, whose SHA-256 in hex is given by absolute path.
func repoFacts(h state.Home, checked integrity.Result, top string, repoPaths []string, sums map[string]string) record.Host {
	if len(repoPaths)+len(sums) > 0 && checked.State == record.IntegrityUnconfigured {
		checked.State = record.IntegrityOK
	}
	var files []record.PolicyFile
	for path, sum := range sums {
		if !isRegistered(checked, path) {
			files = append(files, record.PolicyFile{Path: path, SHA256: "sha256:" + sum})
		}
	}
	return hostFacts(h, checked, top, files)
}

// isRegistered takes a real path. Only a file of the same name can be the same file, which spares resolving every entry.
func isRegistered(checked integrity.Result, path string) bool {
	name := filepath.Base(path)
	return slices.ContainsFunc(checked.Files, func(f record.PolicyFile) bool {
		return filepath.Base(f.Path) == name && fspath.Real(filepath.Dir(f.Path)) == filepath.Dir(path)
	})
}

// Admit checks the policy files in the job's tree, and fixes the job's policy. r is nil without git.
func (g *jobGate) Admit(ctx context.Context, r *git.Repo, review *repopolicy.Review) error {
	o, err := g.watchOptions(r)
	if err != nil {
		return err
	}
	o.Review = review
	g.watch = repopolicy.New(o)
	report, err := g.watch.Check(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		if err := g.checkOpen(ctx); err != nil {
			return err
		}
	}
	result, problems := g.checked, g.problems(report, err)
	result.Add(problems...)
	g.facts, g.edits = repoFacts(g.host.Home, result, g.top, g.repoPaths, report.Files), report.Edits
	if len(problems) == 0 {
		g.noteExcused(report.Excused)
		g.noteOpen()
		return nil
	}
	err = fmt.Errorf("the policy files in %s can't be vouched for:%s", g.top, g.list(problems))
	if len(report.Problems) > 0 {
		err = fmt.Errorf("%w\n%s", err, g.wayThrough(review, report.Problems))
	}
	if review.Shallow {
		err = fmt.Errorf("%w\nThis shallow clone has no merge base with the policy ref; `git fetch --unshallow` may give one", err)
	}
	if _, logErr := g.host.AuditLog().Append(g.failure(result.State, "before", problems)); logErr != nil {
		return GateError{fmt.Errorf("%w\nThe audit log didn't take this failure: %w", err, logErr)}
	}
	if result.State != record.IntegrityWarn {
		return GateError{err}
	}
	g.host.Notef("%v\nGoing on, because KOLO_INTEGRITY=warn", err)
	return nil
}

// wayThrough tells a person what to do about policy files that nobody has reviewed.
func (g *jobGate) wayThrough(review *repopolicy.Review, problems []repopolicy.Problem) string {
	const personal = "For a personal file that git doesn't track, read it and run `countersign integrity update PATH`"
	if !slices.ContainsFunc(problems, func(p repopolicy.Problem) bool { return !p.Unsettled }) {
		return "Read them, and restore what isn't yours. To accept them as they are, remove " + g.host.Home.FoundPolicy(g.top)
	}
	if review.Tip == "" {
		return "integrity.repoPaths asks for a review of these, so commit them. " + personal
	}
	lines := []string{"If the change isn't yours, restore the files: a job may have made it."}
	if review.Name() == record.SelfReviewed {
		lines = append(lines, "If it is yours, commit it.")
	} else {
		lines = append(lines, "If it is yours, commit it and have that merged. Until then `--policy-ref HEAD` takes your own "+
			"commits as reviewed, and the record says so.")
	}
	if !g.guardOnly {
		lines = append(lines, "To let the agent go on editing such a file, give `--allow-edit PATH`.")
	}
	if !g.guardOnly && len(g.repoPaths) == 0 {
		lines = append(lines, "`countersign test` starts no agent, so it can test this work as it is.")
	}
	if slices.ContainsFunc(problems, func(p repopolicy.Problem) bool { return p.Path == state.ProjectFile }) {
		lines = append(lines, "Jobs read "+state.ProjectFile+" from the reviewed commit; `--guard CMD` tries another guard.")
	}
	return strings.Join(append(lines, personal), "\n")
}

func (g *jobGate) noteExcused(excused []repopolicy.Problem) {
	for _, p := range excused[:min(len(excused), 5)] {
		why := "no agent runs, so the test goes ahead"
		if p.Path == state.ProjectFile {
			why = "the change counts once it is reviewed"
		}
		g.host.Notef("%q %s; %s", p.Path, p.What, why)
	}
}

func (g *jobGate) watchOptions(r *git.Repo) (o repopolicy.Options, err error) {
	g.top = fspath.Real(g.dir)
	if r != nil {
		g.top = fspath.Real(r.Top)
	}
	home := state.Home{Dir: fspath.Real(g.host.Home.Dir)}
	o = repopolicy.Options{Repo: r, Top: g.top, GuardOnly: g.guardOnly, Skip: []string{home.Jobs(), home.Running()}}
	o.Note, o.Open = g.host.Home.FoundPolicy(g.top), g.open
	o.Allowed = g.judgeAllowed
	o.Patterns, err = repopolicy.Compile(g.repoPaths, g.top, integrity.RootsOf(g.host.Home, "").User)
	if err != nil {
		return o, fmt.Errorf("%s, integrity.repoPaths: %w", g.host.Home.ConfigFile(), err)
	}
	// It would match nothing, and the record would say ok all the same.
	if source, found := o.Patterns.Outside(); found {
		return o, fmt.Errorf("%s, integrity.repoPaths: %q starts outside %s; write it from the top of the repository, "+
			"with no leading /, ~ or .., or move it to integrity.paths", g.host.Home.ConfigFile(), source, g.top)
	}
	o.Reserved = func(ctx context.Context) ([]string, error) {
		if g.checked.Registry == nil {
			return nil, nil
		}
		return g.checked.Registry.Unregistered(ctx, g.host.Home)
	}
	o.Registered = func(path string) bool { return isRegistered(g.checked, path) }
	return o, nil
}

// Recheck looks at all policy files again, and moves new ones out of the tree.
// A failure stands whatever later checks find.
func (g *jobGate) Recheck(ctx context.Context) {
	result := g.recheckRegistry(ctx)
	report, err := g.watch.Check(ctx)
	result.Add(g.problems(report, err)...)
	g.edits = append(g.edits, report.Edits...)
	if len(result.Problems) == 0 {
		return
	}
	g.facts.Integrity = record.Known(result.State)
	var events []audit.Event
	if news := slices.DeleteFunc(result.Problems, func(p integrity.Problem) bool { return g.told[p] }); len(news) > 0 {
		g.host.Notef("the policy files changed while the job ran:%s%s", g.list(news), g.howToOpen(report.Problems))
		events = append(events, g.failure(result.State, "after", news))
	}
	if result.State == record.IntegrityFailed {
		events = slices.Concat(events, g.moveNew(report.Problems), g.putBack(report.Problems))
	}
	if len(events) == 0 {
		return
	}
	if _, err := g.host.AuditLog().Append(events...); err != nil {
		g.host.Notef("the audit log didn't take this failure: %v", err)
	}
}

func (g *jobGate) recheckRegistry(ctx context.Context) integrity.Result {
	result := integrity.Check(ctx, g.host.Home, integrity.Options{})
	if !result.SameEntries(g.checked) && len(result.Problems) == 0 {
		result.Add(integrity.Problem{Path: g.host.Home.Registry(), Kind: integrity.KindRegistry, Cause: "changed during the job"})
	}
	return result
}

func (g *jobGate) moveNew(problems []repopolicy.Problem) (events []audit.Event) {
	for _, p := range problems {
		if !p.New {
			continue
		}
		path := filepath.Join(g.top, p.Path)
		e, detail := operator(), map[string]string{"job_id": g.jobID, "path": path}
		e.Action, e.Outcome, e.Detail = actionMoved, audit.OK, detail
		if to, err := g.watch.Move(p.Path, g.folder); err != nil {
			e.Outcome, detail["error"] = audit.Failed, err.Error()
			g.host.Notef("can't move %q out of the tree; remove it before another job reads it: %v", p.Path, err)
		} else {
			detail["to"] = to
			g.host.Notef("moved %q to %q", p.Path, to)
		}
		events = append(events, e)
	}
	return events
}

// putBack undoes the job's changes to the files that were taken as found, or the next job would find those.
func (g *jobGate) putBack(problems []repopolicy.Problem) (events []audit.Event) {
	for _, p := range problems {
		if !p.Found {
			continue
		}
		e, detail := operator(), map[string]string{"job_id": g.jobID, "path": filepath.Join(g.top, p.Path)}
		e.Action, e.Outcome, e.Detail = actionRestored, audit.OK, detail
		moved, err := g.watch.PutBack(p.Path, g.folder)
		if moved != "" {
			detail["to"] = moved
			g.host.Notef("the job's version of %q is in %q", p.Path, moved)
		}
		if err != nil {
			e.Outcome, detail["error"] = audit.Failed, err.Error()
			g.host.Notef("can't put %q back; restore it before another job reads it: %v", p.Path, err)
		} else {
			g.host.Notef("put %q back as the job found it", p.Path)
		}
		events = append(events, e)
	}
	return events
}

// end tells the watch that no step can write any more.
func (g *jobGate) end() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // an interrupted job ends too
	defer cancel()
	if err := g.watch.End(ctx); err != nil {
		g.host.Notef("can't note that the job left the policy files as it found them: %v", err)
	}
}

// Host returns the job's execution.host. Unless settled, a step may have written
// since the last check, so that a pass proves nothing.
func (g *jobGate) Host(settled bool) record.Host {
	host := g.facts
	if !settled && record.Is(host.Integrity, record.IntegrityOK) {
		host.Integrity = record.Text{}
	}
	return host
}

// problems counts a check that couldn't be made as one that failed.
func (g *jobGate) problems(report repopolicy.Report, err error) (problems []integrity.Problem) {
	if err != nil {
		problems = append(problems, integrity.Problem{Path: g.top, Kind: integrity.KindUnreadable, Cause: err.Error()})
	}
	for _, p := range report.Problems {
		problems = append(problems, integrity.Problem{Path: filepath.Join(g.top, p.Path), Kind: kindUnreviewed, Cause: p.What})
	}
	return problems
}

// list writes problems one a line, and notes that the user has seen them.
func (g *jobGate) list(problems []integrity.Problem) string {
	var text []byte
	for _, p := range problems {
		g.told[p] = true
		text = fmt.Appendf(text, "\n%v", p)
	}
	return string(text)
}

func (g *jobGate) failure(state, when string, problems []integrity.Problem) audit.Event {
	const most = 100
	e := operator()
	e.Action, e.Outcome, e.Detail = integrity.ActionVerify, state, map[string]any{
		"job_id": g.jobID, "when": when, "policy_hash": g.facts.PolicyHash,
		"problems": problems[:min(len(problems), most)], "problem_count": len(problems),
	}
	return e
}
