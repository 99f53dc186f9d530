package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/audit"
	"github.com/countersign/countersign/daemon/config"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/hook"
	"github.com/countersign/countersign/daemon/integrity"
	"github.com/countersign/countersign/daemon/job"
	"github.com/countersign/countersign/daemon/jobgate"
	"github.com/countersign/countersign/daemon/repo"
	"github.com/countersign/countersign/daemon/sandbox"
	"github.com/countersign/countersign/shared/wire"
)

type sandboxFlags struct{ mode, network string }

func (f *sandboxFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.mode, "sandbox", "auto", "auto, or none to leave the signing key within the agent's reach")
	cmd.Flags().StringVar(&f.network, "network", sandbox.NetworkAllow, "allow, or deny to cut every step off from the network")
}

func (f sandboxFlags) check() error {
	switch {
	case f.mode != "auto" && f.mode != sandbox.RuntimeNone:
		return errors.New("--sandbox must be auto or none")
	case f.network != sandbox.NetworkAllow && f.network != sandbox.NetworkDeny:
		return errors.New("--network must be allow or deny")
	case f.mode == sandbox.RuntimeNone && f.network == sandbox.NetworkDeny:
		return errors.New("--network deny needs the sandbox; leave out --sandbox none")
	}
	return nil
}

// confine gives spec its sandbox, and returns what takes that down again.
func (a *app) confine(spec *job.Spec, h home.Home, gate *jobgate.Gate, f sandboxFlags) (release func()) {
	if f.mode == sandbox.RuntimeNone {
		return func() {}
	}
	var box *sandbox.Sandbox
	var decisions *hook.Server
	spec.Confine = func(r *repo.Repo) (*sandbox.Sandbox, error) {
		o, err := sandboxOptions(*spec, h, r)
		if err != nil {
			return nil, err
		}
		for _, file := range gate.Checked.Files {
			o.Protected = append(o.Protected, file.Path)
		}
		if decisions, err = hook.Listen(h, filepath.Join(spec.Scratch, "hook"), spec.ID, spec.Env); err != nil {
			return nil, err
		}
		o.Hook, o.DenyNetwork = decisions.Path, f.network == sandbox.NetworkDeny
		box, err = sandbox.New(o)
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
			a.notef("the job created git settings that would act outside the sandbox; removed %q", removed)
			_, logErr := audit.Open(h.Audit()).Append(audit.ByOperator("sandbox.git.removed", audit.Warn, map[string]any{"job_id": spec.ID, "paths": removed}))
			err = errors.Join(err, logErr)
		}
		if err != nil {
			a.notef("taking down the sandbox: %v", err)
		}
	})
}

func sandboxOptions(spec job.Spec, h home.Home, r *repo.Repo) (sandbox.Options, error) {
	o := sandbox.Options{WorkTree: spec.Dir, State: h.Dir, Scratch: spec.Scratch, Env: spec.Env}
	if r != nil {
		o.WorkTree, o.GitDirs, o.Remotes = r.Top, r.GitDirs(), r.LocalRemotes()
		if dir, ok := r.UntrackedHooks(); ok {
			o.Protected = append(o.Protected, dir)
		}
	}
	settings, err := config.Load(h.ConfigFile())
	if err != nil {
		return o, err
	}
	var writableErr, hiddenErr error
	o.Writable, writableErr = absolute(settings.Sandbox.Writable)
	o.Hidden, hiddenErr = absolute(settings.Sandbox.Hidden)
	if err := errors.Join(writableErr, hiddenErr); err != nil {
		return o, fmt.Errorf("%s, sandbox: %w", h.ConfigFile(), err)
	}
	o.Hidden = append(append(o.Hidden, integrity.KeyFile(h)), localSecrets(h)...)
	return o, nil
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
func localSecrets(h home.Home) (paths []string) {
	dirs := []string{env(wire.LocalDataEnv)}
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
