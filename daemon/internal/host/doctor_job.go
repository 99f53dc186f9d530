package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// examineJob takes a job through its checks, in scratch files that go again.
func (d *doctor) examineJob() (err error) {
	h := d.Host
	if _, err := os.Stat(d.Home.Dir); errors.Is(err, fs.ErrNotExist) {
		dir, err := os.MkdirTemp("", "countersign-doctor-")
		if err != nil {
			return err
		}
		defer func() { _ = durable.RemoveAll(dir) }() // the system clears what is left
		h = &Host{Home: state.Home{Dir: dir}, Notef: d.Notef}
	}
	spec, err := h.complete(RunRequest{})
	if err != nil {
		return err
	}
	entry, err := h.journal().Begin(spec.ID, "")
	if err != nil {
		d.findings = append(d.findings, Finding{Check: "state", Problem: fmt.Errorf("a job can't keep its journal: %w", err), Stops: true})
		return nil
	}
	defer func() { err = errors.Join(err, entry.End()) }()

	gate := newJobGate(h, d.integrity, spec, d.settings.Integrity.RepoPaths)
	gate.guardOnly = false // an agent's job is the one to which policy files matter
	spec.Scratch, spec.Gate = entry.Dir, unloggedGate{gate}
	var plan sandbox.Options
	spec.Confine = func(ctx context.Context, r *git.Repo, _ state.Project) (_ *sandbox.Sandbox, err error) {
		plan, err = h.sandboxOptions(ctx, spec, d.settings.Sandbox, r)
		if err != nil {
			return nil, err
		}
		// The programs that are tried in it reach nothing, and it has no git folder to prepare.
		plan.Network, plan.Sockets, plan.GitDirs, plan.Remotes = record.NetworkDeny, nil, nil, nil
		plan.Repository = entry.Dir + "/repository"
		return sandbox.New(plan)
	}
	if d.remote != nil && len(d.remote.Host.Repos) > 0 {
		d.check("limit", d.checkLimit)
	}
	box := job.Examine(spec, d.check)
	agentVariables := d.checkAgents(spec)
	if box == nil {
		return nil
	}
	defer box.Close()
	d.check("registries", func(context.Context) (string, error) { return d.checkRegistries(plan, box) })
	d.check("variables", func(context.Context) (string, error) { return d.checkVariables(box, agentVariables) })
	return nil
}

func (d *doctor) checkLimit(ctx context.Context) (string, error) {
	remote, err := git.History{}.Remote(ctx)
	if err != nil {
		return "", err
	}
	name := record.RepoName(remote)
	return "this host may attest " + name, attest.CheckRepo(d.remote.Host.Repos, name)
}

// An unloggedGate finds what its [jobGate] would, and keeps that out of the audit log.
type unloggedGate struct{ *jobGate }

func (g unloggedGate) Admit(ctx context.Context, r *git.Repo, review *repopolicy.Review) error {
	o, err := g.watchOptions(r)
	if err != nil {
		return err
	}
	o.Review = review
	report, err := repopolicy.New(o).Check(ctx)
	g.noteExcused(report.Excused)
	problems := g.problems(report, err)
	if len(problems) == 0 {
		return nil
	}
	err = fmt.Errorf("these can't be vouched for:%s", g.list(problems))
	if len(report.Problems) > 0 {
		err = fmt.Errorf("%w\n%s", err, strings.ReplaceAll(g.wayThrough(review, report.Problems), "\n", " "))
	}
	result := g.checked
	result.Add(problems...)
	if result.State == record.IntegrityWarn {
		g.host.Notef("%v", err)
		return nil
	}
	return err
}
