// Package sandbox confines a job's processes with Linux namespaces, and needs
// nothing installed.
//
// Each process gets new user, mount, PID and IPC namespaces. In them this program
// runs first, as PID 1: it empties all but the system's folders, makes those read-only,
// mounts what is listed, and starts the command in one more user namespace, where the kernel
// locks those mounts. When PID 1 ends, the kernel ends all that the command started.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/toolchain"
)

// HookSocket is where a hook inside the sandbox finds the daemon.
const HookSocket = "/run/countersign/hook.sock"

// ErrUnavailable means that this host can't set up a sandbox. Its message gives the remedy.
var ErrUnavailable = errors.New("no sandbox can be set up here")

// Options describes one job's sandbox. Paths are absolute, and are resolved once,
// by [New], before the agent can turn any of them into a link.
type Options struct {
	// WorkTree is where the agent works, and GitDirs are its git folder and common
	// folder, if it has them. Of what is written to those, only git's data lasts.
	WorkTree string
	GitDirs  []string
	// GitHooks is the folder that core.hooksPath names, if git tracks nothing there. No write to it lasts.
	GitHooks string
	// Dir is the folder of the work tree in which the job starts.
	Dir string
	// InTree, if set, reports whether a file is part of the job's tree.
	InTree func(path string) bool
	// Remotes are git folders that the job may push to. They are read-only unless writes there last.
	Remotes []string
	// State is KOLO_HOME, and Scratch a private folder of the job's within it.
	State, Scratch string
	// Env is the environment of the user who runs the job, and Agent the agent's command.
	Env, Agent []string
	// Tools are what every step needs, and AgentNeeds and CriticNeeds what those two need besides.
	Tools                   toolchain.Needs
	AgentNeeds, CriticNeeds agent.Needs
	// Session is set if a person is at the agent's prompt.
	Session bool
	// Repository is a secret folder of KOLO_HOME that lasts between this repository's jobs. It needn't exist yet.
	Repository string
	// Variables are patterns for more of the user's variables, and Sockets are sockets and devices, that every step gets.
	Variables, Sockets []string

	// Writable are more paths where writes last.
	Writable []string
	// Protected can't be written, replaced, removed or moved, wherever they are.
	Protected []string
	// Hidden can't be read. Readable are more paths that every step may read. One that is missing is reported.
	Hidden, Readable []string
	// Keys are more of the host's own secrets. They are hidden if they exist.
	Keys []string
	// Borrowed are the folders outside GitDirs that hold the repository's objects.
	// GitNeeds are the user's files that the daemon's own git reads and runs.
	Borrowed, GitNeeds []string

	// Hook, if set, is a Unix socket to offer at [HookSocket].
	Hook string

	// Network is the record's word for what steps may reach.
	Network string
	// Hosts are what every step may reach by the host's own settings and flags, and ProjectHosts by the repository's.
	Hosts, ProjectHosts []string
	// Notef tells the user something at once.
	Notef func(format string, args ...any)
}

// A Role is the kind of work that a step does.
type Role int

// The roles. The zero Role is the daemon's own git.
const (
	Git Role = iota
	Actor
	Critic
	Guard
	Delivery
)

// A Step says what one kind of process may keep.
type Step struct {
	Role Role
	// Reviewed is set for a guard whose tree is the reviewed commit's, so that it runs none of the job's code.
	Reviewed bool
	// Layer names the throw-away layer that holds the step's home and temporary folders. Steps with different
	// layers don't see each other's, so an agent can't prepare a setting for its guard. With none, they are in memory.
	Layer string
	// Work lets it write the work tree and git folder; Extra lets it write
	// [Options.Writable].
	Work, Extra bool
	// Credentials lets it use the user's, such as ssh's keys and agent.
	Credentials bool
	// Writable and Readable are of the daemon's own making, such as its inputs.
	Writable, Readable []string
	// View, if set, takes the work tree's place. It doesn't go with Work.
	View *View
}

// A Sandbox starts confined processes.
type Sandbox struct {
	always, work, extra    []rule
	discard                []rule
	tree, layers, userHome string
	canLayer               bool

	network                 string
	reach                   reach
	userEnv, openVariables  []string
	agentNeeds, criticNeeds agent.Needs

	// home is userHome without links, or "" if there is none.
	home string
	// system, own and tools are for all steps but the delivery: what is left of the host, their empty folders, and what goes in those.
	system, own, tools        []rule
	readable, caches          []rule
	edited, gitNeeds, remotes []rule
	agents                    map[Role]*agentFiles
	userTokens                func() []rule
	logins                    logins
	store                     cacheStore

	gitLogins []string

	// settings are git's config files.
	settings []string
	git      gitFolders

	sockets socketPlan
	// secrets searches at its first call, which is before the agent starts and while the gate checks.
	secrets func() secretFiles
}

// New plans a sandbox. Call it before the agent starts.
func New(o Options) (*Sandbox, error) {
	if !supported {
		return nil, unavailable(errors.New("it needs Linux"))
	}
	s := &Sandbox{layers: fspath.Real(filepath.Join(o.Scratch, "layers")), userHome: proc.Getenv(o.Env, "HOME")}
	if err := s.planNetwork(o); err != nil {
		return nil, err
	}
	s.userEnv, s.openVariables, s.agentNeeds, s.criticNeeds = o.Env, o.Variables, o.AgentNeeds, o.CriticNeeds
	if err := errors.Join(s.planHost(o), s.planWork(o)); err != nil {
		return nil, fmt.Errorf("can't set up the sandbox: %w", err)
	}
	s.sockets, s.secrets = planSockets(o), sync.OnceValue(func() secretFiles { return findSecretFiles(o) })
	s.planRemotes(o.Remotes)
	if err := s.planHome(o); err != nil {
		return nil, fmt.Errorf("can't set up the sandbox: %w", err)
	}
	s.planCredentials(o)
	return s, nil
}

// needsOf returns what the agent's program in a step needs. Other steps run none.
func (s *Sandbox) needsOf(step Step) agent.Needs {
	return map[Role]agent.Needs{Actor: s.agentNeeds, Critic: s.criticNeeds}[step.Role]
}

// Check sets up a step's sandbox and runs nothing in it. The same start tries a view with a layer.
func (s *Sandbox) Check(step Step) error {
	trial := step
	var err error
	trial.View, err = s.trialView()
	s.canLayer = err == nil && s.check(trial) == nil
	if s.canLayer {
		return nil
	}
	return s.check(step)
}

func (s *Sandbox) check(step Step) error {
	cmd := &exec.Cmd{Dir: "/", Env: []string{}}
	if err := s.Launcher(step)(cmd); err != nil && state.Remedy(err) != "" { // the disk is at fault, not the kernel
		return fmt.Errorf("can't set up the sandbox: %w", err)
	} else if err != nil {
		return unavailable(err)
	}
	return cmd.Wait()
}

// Launcher returns the launcher that confines a step's processes.
func (s *Sandbox) Launcher(step Step) proc.Launcher {
	return func(cmd *exec.Cmd) error {
		if cmd.Err != nil {
			return cmd.Err
		}
		rules, err := s.rules(step)
		if err != nil {
			return err
		}
		p := plan{Rules: rules, Path: cmd.Path, Args: cmd.Args, Dir: cmd.Dir, UID: os.Getuid(), GID: os.Getgid()}
		p.View, p.Tree = step.View, s.tree
		p.Layer = s.layerOf(step)
		if err := s.fillLayer(step, &p); err != nil {
			return fmt.Errorf("preparing the step's home folder: %w", err)
		}
		p.Finish, cmd.Env = s.finishFor(step, s.environment(step, cmd.Environ()))
		return s.startOnNetwork(step, cmd, p)
	}
}

func (s *Sandbox) rules(step Step) ([]rule, error) {
	rules, err := s.gitRules(step)
	return arrange(slices.Concat(rules, s.hostRules(step), s.finishRules(step))), err
}

// hostRules says what a step finds of the host's files. It changes nothing.
func (s *Sandbox) hostRules(step Step) (rules []rule) {
	if step.Role == Delivery {
		rules = s.deliveryRules()
	} else {
		rules = s.homeRules(step)
	}
	for _, r := range s.work {
		if r.Kind == writable && !step.Work {
			r.Kind = shown
			if step.View != nil && step.View.InPlace && step.Layer != "" && !fspath.Inside(r.Path, s.tree) {
				r.Kind = discarded // a linked worktree's git folders, which a guard in place expects to write
			}
		}
		rules = append(rules, r)
	}
	if step.Extra {
		rules = append(rules, s.extra...)
	}
	rules = slices.Concat(rules, s.always, rulesFor(writable, step.Writable...), rulesFor(shown, step.Readable...))
	if files := s.agents[step.Role]; files != nil && step.Layer != "" {
		return files.withCopies(rules)
	}
	return rules
}

// Close drops the layers.
func (s *Sandbox) Close() error {
	s.reach.close()
	err := errors.Join(s.logins.close(), s.store.close())
	for _, files := range s.agents {
		err = errors.Join(err, files.close())
	}
	return errors.Join(err, durable.RemoveAll(s.layers), durable.RemoveAll(s.layers+"-trial"), durable.RemoveAll(s.layers+"-given"))
}

func unavailable(cause error) error {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + name)
		return strings.TrimSpace(string(value))
	}
	remedy := "It needs Linux 5.12 or later, with user namespaces allowed; " +
		"in a container or pod, the seccomp and AppArmor profiles must allow them and /proc must be unmasked"
	switch {
	case !supported:
		remedy = "Run the job on a Linux host or in a Linux VM"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		remedy = "AppArmor restricts user namespaces on this host; install Countersign's AppArmor profile, as docs/host.md#apparmor shows"
	case setting("user/max_user_namespaces") == "0":
		remedy = "Allow user namespaces with `sysctl user.max_user_namespaces=15000`"
	case setting("kernel/unprivileged_userns_clone") == "0":
		remedy = "Allow user namespaces with `sysctl kernel.unprivileged_userns_clone=1`"
	}
	return fmt.Errorf("%w: %w\n%s. Or go on with --sandbox none, "+
		"which leaves the signing key within the agent's reach and says so in the record", ErrUnavailable, cause, remedy)
}
