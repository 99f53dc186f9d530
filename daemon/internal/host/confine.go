package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/toolchain"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// confine gives spec its sandbox, and returns what takes that down again.
func (h *Host) confine(spec *job.Spec, settings state.SandboxSettings, policy []record.PolicyFile, network string) (release func()) {
	var box *sandbox.Sandbox
	var decisions *hook.Server
	spec.Confine = func(ctx context.Context, r *git.Repo, project state.Project) (*sandbox.Sandbox, error) {
		plan, err := h.sandboxOptions(*spec, settings, r)
		if err != nil {
			return nil, err
		}
		for _, file := range policy {
			plan.Protected = append(plan.Protected, file.Path)
		}
		decisions, err = hook.Listen(h.Home, filepath.Join(spec.Scratch, "hook"), hook.Job{ID: spec.ID, Env: spec.Env})
		if err != nil {
			return nil, err
		}
		plan.Hook, plan.Network, plan.ProjectHosts = decisions.Path, network, project.Network
		if network == record.NetworkListed {
			plan.Hosts = slices.Concat(settings.Network, toolchain.Registries(spec.Env, plan.WorkTree))
		}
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
		if err := box.Close(); err != nil {
			spec.Notef("taking down the sandbox: %v", err)
		}
	})
}

func (h *Host) sandboxOptions(spec job.Spec, settings state.SandboxSettings, r *git.Repo) (sandbox.Options, error) {
	plan := sandbox.Options{WorkTree: spec.Dir, Dir: spec.Dir, State: h.Home.Dir, Scratch: spec.Scratch, Env: spec.Env, Agent: spec.Agent}
	if r != nil {
		plan.WorkTree, plan.GitDirs, plan.Remotes, plan.InTree = r.Top, r.GitDirs(), r.LocalRemotes(), r.InTree
		plan.Borrowed, plan.GitNeeds = r.Borrowed(), r.UserFiles()
		if dir, ok := r.UntrackedHooks(); ok {
			plan.GitHooks = dir
		}
	}
	plan.Repository, plan.Variables, plan.Notef = h.Home.Repository(plan.WorkTree), settings.Env, spec.Notef
	if r != nil {
		plan.Repository = h.Home.Repository(r.GitDirs()[1])
	}
	plan.Tools = toolchain.Find(spec.Env, plan.WorkTree, spec.Programs()...)
	if spec.Agent != nil {
		plan.AgentNeeds = agent.NeedsOf(spec.Agent, spec.Dir, plan.WorkTree, spec.Env)
	}
	if spec.Critic != "" {
		plan.CriticNeeds = agent.NeedsOf([]string{"sh", "-c", spec.Critic}, spec.Dir, plan.WorkTree, spec.Env)
	}
	var errs [4]error
	plan.Sockets, errs[3] = absolute(settings.Sockets)
	plan.Writable, errs[0] = absolute(settings.Writable)
	plan.Readable, errs[1] = absolute(settings.Readable)
	plan.Hidden, errs[2] = absolute(settings.Hidden)
	if err := errors.Join(errs[:]...); err != nil {
		return plan, fmt.Errorf("%s, sandbox: %w", h.Home.ConfigFile(), err)
	}
	plan.Keys = append(localSecrets(h.Home), integrity.KeyFile(h.Home))
	return plan, nil
}

func absolute(paths []string) ([]string, error) {
	out := make([]string, len(paths))
	for i, path := range paths {
		out[i] = path
		if strings.HasPrefix(path, "~/") {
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
