package host

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/wire"
)

// confine gives spec its sandbox, and returns what takes that down again.
func (o Options) confine(spec *job.Spec, settings state.SandboxSettings) (release func()) {
	if o.NoSandbox {
		return func() {}
	}
	h := o.Home
	var box *sandbox.Sandbox
	var decisions *hook.Server
	spec.Confine = func(r *git.Repo) (*sandbox.Sandbox, error) {
		plan, err := o.sandboxOptions(*spec, settings, r)
		if err != nil {
			return nil, err
		}
		if decisions, err = hook.Listen(h, filepath.Join(spec.Scratch, "hook"), spec.ID, spec.Env); err != nil {
			return nil, err
		}
		plan.Hook = decisions.Path
		box, err = sandbox.New(plan)
		return box, err
	}
	return sync.OnceFunc(func() {
		if decisions != nil {
			_ = decisions.Close() // nobody is left to ask
		}
		if box == nil {
			return
		}
		removed, err := box.Close()
		if len(removed) > 0 {
			spec.Notef("the job created git settings that would act outside the sandbox; removed %q", removed)
			_, logErr := audit.Open(h.Audit()).Append(audit.ByOperator("sandbox.git.removed", audit.Warn, map[string]any{"job_id": spec.ID, "paths": removed}))
			err = errors.Join(err, logErr)
		}
		if err != nil {
			spec.Notef("taking down the sandbox: %v", err)
		}
	})
}

func (o Options) sandboxOptions(spec job.Spec, settings state.SandboxSettings, r *git.Repo) (sandbox.Options, error) {
	plan := sandbox.Options{WorkTree: spec.Dir, Dir: spec.Dir, State: o.Home.Dir, Scratch: spec.Scratch, Env: spec.Env, Agent: spec.Agent, DenyNetwork: o.DenyNetwork}
	if r != nil {
		plan.WorkTree, plan.GitDirs, plan.Remotes, plan.InTree = r.Top, r.GitDirs(), r.LocalRemotes(), r.InTree
		if dir, ok := r.UntrackedHooks(); ok {
			plan.Protected = append(plan.Protected, dir)
		}
	}
	for _, file := range o.Checked.Files {
		plan.Protected = append(plan.Protected, file.Path)
	}
	var errs [3]error
	plan.Writable, errs[0] = absolute(settings.Writable)
	plan.Readable, errs[1] = absolute(settings.Readable)
	plan.Hidden, errs[2] = absolute(settings.Hidden)
	if err := errors.Join(errs[:]...); err != nil {
		return plan, fmt.Errorf("%s, sandbox: %w", o.Home.ConfigFile(), err)
	}
	plan.Hidden = append(append(plan.Hidden, integrity.KeyFile(o.Home)), localSecrets(o.Home)...)
	return plan, nil
}

func absolute(paths []string) ([]string, error) {
	out := make([]string, len(paths))
	for i, path := range paths {
		if out[i] = path; strings.HasPrefix(path, "~/") {
			out[i] = os.Getenv("HOME") + path[1:]
		}
		if !filepath.IsAbs(out[i]) {
			return nil, fmt.Errorf("%q must be absolute or start with ~/", path)
		}
	}
	return out, nil
}

// localSecrets lists the tokens, keys and table of a countersign-local on this host.
func localSecrets(h state.Home) (paths []string) {
	dirs := []string{strings.TrimSpace(os.Getenv(wire.LocalDataEnv))}
	if e, err := h.Enrolment(); err == nil {
		dirs = append(dirs, e.LocalData)
	}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // most hosts have none
		for _, entry := range entries {
			if ext := filepath.Ext(entry.Name()); ext == ".env" || ext == ".key" || ext == ".db" {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}
