// Package jobgate is the integrity gate around one job: it checks the host's and
// the repository's policy files, logs the job, and gives its execution.host.
package jobgate

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// kindUnreviewed is the kind of an [integrity.Problem] in the job's tree.
const kindUnreviewed = "unreviewed"

// Options describes a job to its gate.
type Options struct {
	Home      state.Home
	Checked   integrity.Result // the host's own gate, just passed
	RepoPaths []string
	PolicyRef string

	JobID  string
	Dir    string // where the agent works
	Folder string // the job's folder
	Notef  func(format string, args ...any)
}

// A Gate watches one job.
type Gate struct {
	Options
	log   *audit.Log
	top   string
	watch *repopolicy.Watch
	host  record.Host
	told  map[integrity.Problem]bool
}

// A Refusal is why the gate won't let a job start.
type Refusal struct{ error }

// New returns the gate of a job.
func New(o Options) *Gate {
	g := &Gate{Options: o, log: audit.Open(o.Home.Audit()), told: map[integrity.Problem]bool{}}
	for _, p := range o.Checked.Problems {
		g.told[p] = true
	}
	return g
}

func hostOf(h state.Home, checked integrity.Result, top string, inRepo []record.PolicyFile) record.Host {
	files, hash := integrity.Policy(slices.Concat(checked.Files, inRepo), integrity.RootsOf(h, top))
	return record.Host{Integrity: record.Known(checked.State), Policy: record.Known(files), PolicyHash: record.Known(hash)}
}

// Admit checks the policy files in the job's tree, and fixes the job's policy. r is nil without git.
func (g *Gate) Admit(ctx context.Context, r *git.Repo) error {
	o, err := g.watchOptions(r)
	if err != nil {
		return err
	}
	var report repopolicy.Report
	watch, err := repopolicy.Open(ctx, o)
	if err == nil {
		g.watch = watch
		report, err = watch.Check(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	result := g.Checked
	if o.Reviewed != nil && result.State == record.IntegrityUnconfigured {
		result.State = record.IntegrityOK
	}
	problems := g.problems(report, err)
	if len(problems) > 0 {
		result.Add(problems...)
	}
	var files []record.PolicyFile
	for path, sum := range report.Files {
		if !o.Registered(path) {
			files = append(files, record.PolicyFile{Path: path, SHA256: "sha256:" + sum})
		}
	}
	g.host = hostOf(g.Home, result, g.top, files)
	switch {
	case o.Reviewed == nil && g.PolicyRef != "":
		g.Notef("--policy-ref guards nothing until integrity.repoPaths is set in %s", g.Home.ConfigFile())
	case watch.Unpinned:
		g.Notef("this clone has no origin/HEAD, so the policy files of HEAD count as reviewed; give --policy-ref to name the reviewed branch")
	}
	if len(problems) == 0 {
		return nil
	}
	err = fmt.Errorf("the policy files in %s can't be vouched for:%s", g.top, g.list(problems))
	if len(report.Problems) > 0 {
		err = fmt.Errorf("%w\nRestore them, or commit them and have that merged; `--policy-ref HEAD` takes your own commits as reviewed.\n"+
			"For a personal file that git doesn't track, read it and run `countersign integrity update PATH`", err)
	}
	if watch.Shallow {
		err = fmt.Errorf("%w\nThis shallow clone has no merge base with the policy ref; `git fetch --unshallow` may give one", err)
	}
	if _, logErr := g.log.Append(g.failure(result.State, "before", problems)); logErr != nil {
		return &Refusal{fmt.Errorf("%w\nThe audit log didn't take this failure: %w", err, logErr)}
	}
	if result.State != record.IntegrityWarn {
		return &Refusal{err}
	}
	g.Notef("%v\nGoing on, because KOLO_INTEGRITY=warn", err)
	return nil
}

func (g *Gate) watchOptions(r *git.Repo) (o repopolicy.Options, err error) {
	if g.top = resolved(g.Dir); r != nil {
		g.top = resolved(r.Top)
	}
	state := state.Home{Dir: resolved(g.Home.Dir)}
	o = repopolicy.Options{Repo: r, Top: g.top, Ref: g.PolicyRef, Skip: []string{state.Jobs(), filepath.Join(state.Dir, "running")}}
	if len(g.RepoPaths) > 0 {
		if o.Reviewed, err = pattern.Compile(g.RepoPaths, g.top, integrity.RootsOf(g.Home, "").User); err != nil {
			return o, fmt.Errorf("%s, integrity.repoPaths: %w", g.Home.ConfigFile(), err)
		}
		// It would match nothing, and the record would say ok all the same.
		if source, found := o.Reviewed.Outside(g.top); found {
			return o, fmt.Errorf("%s, integrity.repoPaths: %q starts outside %s; write it from the top of the repository, with no leading /, ~ or .., or move it to integrity.paths",
				g.Home.ConfigFile(), source, g.top)
		}
	}
	registry := g.Checked.Registry
	if registry != nil {
		o.Reserved = func(ctx context.Context) ([]string, error) { return registry.Unregistered(ctx, g.Home) }
	}
	// Only a file of the same name can be the same file, which spares resolving every entry.
	o.Registered = func(path string) bool {
		name := filepath.Base(path)
		return slices.ContainsFunc(g.Checked.Files, func(f record.PolicyFile) bool {
			return filepath.Base(f.Path) == name && resolved(filepath.Dir(f.Path)) == filepath.Dir(path)
		})
	}
	return o, nil
}

func resolved(path string) string {
	if end, err := filepath.EvalSymlinks(path); err == nil {
		return end
	}
	return path
}

// Recheck looks at all policy files again, and moves new ones out of the tree.
// A failure stands whatever later checks find.
func (g *Gate) Recheck(ctx context.Context) {
	result := integrity.Check(ctx, g.Home, integrity.Options{})
	if digestOf(result.Registry) != digestOf(g.Checked.Registry) && len(result.Problems) == 0 {
		result.Add(integrity.Problem{Path: g.Home.Registry(), Kind: integrity.KindRegistry, Cause: "changed during the job"})
	}
	var report repopolicy.Report
	if g.watch != nil { // or else it failed to open, and the job only runs under warn
		var err error
		report, err = g.watch.Check(ctx)
		if problems := g.problems(report, err); len(problems) > 0 {
			result.Add(problems...)
		}
	}
	if len(result.Problems) == 0 {
		return
	}
	g.host.Integrity = record.Known(result.State)
	var events []audit.Event
	if news := slices.DeleteFunc(result.Problems, func(p integrity.Problem) bool { return g.told[p] }); len(news) > 0 {
		g.Notef("the policy files changed while the job ran:%s", g.list(news))
		events = append(events, g.failure(result.State, "after", news))
	}
	if result.State == record.IntegrityFailed {
		events = append(events, g.moveNew(report.Problems)...)
	}
	if len(events) == 0 {
		return
	}
	if _, err := g.log.Append(events...); err != nil {
		g.Notef("the audit log didn't take this failure: %v", err)
	}
}

func digestOf(registry *integrity.Registry) string {
	if registry == nil {
		return ""
	}
	return registry.Digest()
}

func (g *Gate) moveNew(problems []repopolicy.Problem) (events []audit.Event) {
	for _, p := range problems {
		if !p.New {
			continue
		}
		path := filepath.Join(g.top, p.Path)
		e, detail := operator(), map[string]string{"job_id": g.JobID, "path": path}
		e.Action, e.Outcome, e.Detail = ActionMoved, audit.OK, detail
		if to, err := g.watch.Move(p.Path, g.Folder); err != nil {
			e.Outcome, detail["error"] = audit.Failed, err.Error()
			g.Notef("can't move %q out of the tree; remove it before another job reads it: %v", p.Path, err)
		} else {
			detail["to"] = to
			g.Notef("moved %q to %q", p.Path, to)
		}
		events = append(events, e)
	}
	return events
}

// Host returns the job's execution.host. Unless settled, a step may have written
// since the last check, so that a pass proves nothing.
func (g *Gate) Host(settled bool) record.Host {
	host := g.host
	if !settled && record.Is(host.Integrity, record.IntegrityOK) {
		host.Integrity = record.Text{}
	}
	return host
}

// problems counts a check that couldn't be made as one that failed.
func (g *Gate) problems(report repopolicy.Report, err error) (problems []integrity.Problem) {
	if err != nil {
		problems = append(problems, integrity.Problem{Path: g.top, Kind: integrity.KindUnreadable, Cause: err.Error()})
	}
	for _, p := range report.Problems {
		problems = append(problems, integrity.Problem{Path: filepath.Join(g.top, p.Path), Kind: kindUnreviewed, Cause: p.What})
	}
	return problems
}

// list writes problems one a line, and notes that the user has seen them.
func (g *Gate) list(problems []integrity.Problem) string {
	var text []byte
	for _, p := range problems {
		g.told[p] = true
		text = fmt.Appendf(text, "\n%v", p)
	}
	return string(text)
}

func (g *Gate) failure(state, when string, problems []integrity.Problem) audit.Event {
	const most = 100
	e := operator()
	e.Action, e.Outcome, e.Detail = integrity.ActionVerify, state, map[string]any{
		"job_id": g.JobID, "when": when, "policy_hash": g.host.PolicyHash,
		"problems": problems[:min(len(problems), most)], "problem_count": len(problems),
	}
	return e
}
