package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// A confinement is what stands around a job's steps: the socket of its hooks and, unless it goes without, its sandbox.
type confinement struct {
	host    *Host
	socket  *hook.Server
	plan    sandbox.Options
	box     *sandbox.Sandbox
	session bool
}

// listen opens the socket. A job with no sandbox has one too, or its agent's hooks would record it again as turns.
func (c *confinement) listen(spec *job.Spec, served hook.Job) (err error) {
	served.ID, served.Env, served.Open = spec.ID, spec.Env, spec.AllowEdit
	c.socket, err = hook.Listen(c.host.Home, filepath.Join(spec.Scratch, "hook"), served)
	if err == nil && spec.Confine == nil {
		spec.Env = slices.Concat(spec.Env, []string{hook.SocketEnv + "=" + c.socket.Path})
	}
	return err
}

// confine gives spec its sandbox.
func (c *confinement) confine(spec *job.Spec, settings state.SandboxSettings, policy []record.PolicyFile, network string) {
	spec.Confine = func(ctx context.Context, r *git.Repo, project state.Project) (*sandbox.Sandbox, error) {
		plan, err := c.host.sandboxOptions(ctx, *spec, settings, r)
		if err != nil {
			return nil, err
		}
		for _, file := range policy {
			plan.Protected = append(plan.Protected, file.Path)
		}
		plan.Hook, plan.Network, plan.ProjectHosts = c.socket.Path, network, project.Network
		if network == record.NetworkListed {
			plan.Hosts = slices.Concat(settings.Network, toolchain.Registries(spec.Env, plan.WorkTree, used(*spec, project, r)))
		}
		plan.Session = c.session
		c.plan = plan
		c.box, err = sandbox.New(plan)
		return c.box, err
	}
}

// used returns the words of a job's commands and the files of its tree or, without git, of its folder.
func used(spec job.Spec, project state.Project, r *git.Repo) []string {
	names := strings.Fields(strings.Join(append([]string{spec.Guard, project.Guard, spec.Critic}, spec.Programs()...), " "))
	if len(spec.Agent) > 0 {
		names = append(names, spec.Agent[0])
	}
	if r == nil {
		entries, _ := os.ReadDir(spec.Dir) // the job will say if it can't be read
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}
	return append(r.PathsBefore(), names...)
}

func (c *confinement) closeSocket() {
	if c.socket != nil {
		_ = c.socket.Close() // nobody is left to ask
	}
}

// release takes it all down.
func (c *confinement) release() {
	c.closeSocket()
	if c.box == nil {
		return
	}
	if err := c.box.Close(); err != nil {
		c.host.Notef("taking down the sandbox: %v", err)
	}
}

func (h *Host) sandboxOptions(ctx context.Context, spec job.Spec, settings state.SandboxSettings, r *git.Repo) (sandbox.Options, error) {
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
	if program, err := lastingProgramPath(); err == nil { // the hooks call it so
		plan.Tools.Readable = append(plan.Tools.Readable, program)
	}
	hooked := func(name, folder string) []agent.Copy {
		copies, err := h.hookedSettings(ctx, name, folder)
		if err != nil && spec.Notef != nil {
			spec.Notef("%s gets no hooks from us, so its turns and tool calls may go unrecorded: %v", name, err)
		}
		return copies
	}
	if spec.Agent != nil {
		plan.AgentNeeds = agent.NeedsWithHooks(spec.Agent, spec.Dir, plan.WorkTree, spec.Env, hooked)
	}
	if spec.Critic != "" {
		plan.CriticNeeds = agent.NeedsWithHooks([]string{"sh", "-c", spec.Critic}, spec.Dir, plan.WorkTree, spec.Env, hooked)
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

// hookedSettings returns those of an agent's files that `hook install` would change, as it would leave them.
func (h *Host) hookedSettings(ctx context.Context, name, folder string) ([]agent.Copy, error) {
	plan, err := h.PlanHook(ctx, name, false)
	if err != nil {
		return nil, err
	}
	if filepath.Dir(plan.File) != folder {
		return nil, fmt.Errorf("the command moves its folder to %s; set that variable before `countersign` instead", folder)
	}
	return plan.Copies()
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
