package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/state"
)

var (
	// cacheSettings name folders that builds write, in case they lie outside the home folder.
	cacheSettings = []string{
		"TMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "RUNNER_TEMP",
		"GOPATH", "GOCACHE", "GOMODCACHE", "GOTMPDIR", "npm_config_cache", "NPM_CONFIG_CACHE", "PNPM_HOME",
		"CARGO_HOME", "RUSTUP_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GRADLE_USER_HOME",
	}

	// sshIncludes must belong to root or the user, and root's files look foreign in a user namespace.
	sshIncludes = []string{"/etc/ssh/ssh_config.d/*", "/etc/crypto-policies/back-ends/openssh.config"}
)

// planHost makes the rules that don't depend on the work tree.
func (s *Sandbox) planHost(o Options) error {
	userHome := proc.Getenv(o.Env, "HOME")
	self, err := os.Executable()
	if err != nil {
		return err
	}
	s.always = slices.Concat(
		rulesFor(protected, o.Protected...), rulesFor(protected, self, o.State),
		rulesFor(hidden, o.Hidden...), rulesFor(masked, tokenFiles(o)...), sockets(o),
	)
	if err := s.planState(state.Home{Dir: o.State}, userHome); err != nil {
		return err
	}
	if os.Getuid() != 0 {
		s.always = append(s.always, rulesFor(copied, glob(sshIncludes...)...)...)
	}

	s.discard = rulesFor(discarded, userHome, "/tmp", "/var/tmp")
	variables := slices.Clone(cacheSettings)
	for _, a := range agent.All {
		if a.Folder.Variable != "" {
			variables = append(variables, a.Folder.Variable)
		}
		for _, name := range a.Login.Files { // a refreshed login must last, since the old token is spent
			s.extra = append(s.extra, rulesFor(writable, filepath.Join(agentFolder(a, o.Env), name))...)
		}
	}
	for _, name := range variables {
		s.discard = append(s.discard, rulesFor(discarded, filepath.SplitList(proc.Getenv(o.Env, name))...)...)
	}
	for _, path := range o.Writable {
		rules, err := resolve(writable, path)
		if err != nil {
			return fmt.Errorf("sandbox.writable: %w; create it, or take it off the list", err)
		}
		s.extra = append(s.extra, rules...)
	}
	return nil
}

// planState hides the secret parts of KOLO_HOME, and keeps the others from changing.
func (s *Sandbox) planState(h state.Home, userHome string) error {
	usual := state.HomeOf(userHome) // the user may have a second host there
	for _, part := range state.Parts() {
		if part.Folder { // one that came later would not be covered
			if err := durable.MkdirAll(h.Path(part)); err != nil {
				return err
			}
		}
		if part.Secret {
			s.always = append(s.always, rulesFor(hidden, h.Path(part), usual.Path(part))...)
		} else {
			s.always = append(s.always, rulesFor(protected, h.Path(part))...)
		}
	}
	s.always = append(s.always, rulesFor(protected, h.ConfigFile())...)
	return nil
}

func agentFolder(a *agent.Agent, env []string) string {
	return a.Folder.Path(proc.Getenv(env, "HOME"), func(name string) string { return proc.Getenv(env, name) })
}

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern)
		paths = append(paths, found...)
	}
	return paths
}
