// Package policy decides whether an agent's tool call may go ahead. It reads
// the file system, and runs and writes nothing.
package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
)

// The tools that a Call can name.
const (
	Write      = "write"
	Edit       = "edit"
	ApplyPatch = "apply_patch"
	Exec       = "exec"
	Read       = "read" // reads a file, or searches a folder
)

// A Call is what an agent is about to do.
type Call struct {
	Tool    string
	Path    string // for Write, Edit and Read
	Input   string // the patch, for ApplyPatch
	Command string // for Exec
	Cwd     string // where relative paths start
}

// A Decision answers a Call. Its zero value has no objection.
type Decision struct {
	Deny bool
	// Reason tells the agent what was refused, why, and what to do instead.
	Reason string
	// Path is the protected path, if the refusal is about one.
	Path string
	// Edits is set when the call is denied only for these files, which a person may let it change.
	Edits []RepoFile
	// Ask is set when a command matches exec.ask, in a call that is denied for nothing but Edits.
	Ask bool
}

// A RepoFile is one of a repository's policy files.
type RepoFile struct {
	// Path is real, and Top is the work tree that holds it.
	Path, Top string
	Kind      repopolicy.Kind
	// Removed is set if the call would move or delete it.
	Removed bool
}

// Options describe the host.
type Options struct {
	Home     state.Home
	Registry *integrity.Registry // nil if there is none
	Config   state.Settings
	Env      []string // the agent's environment, as NAME=value
}

// A Policy judges calls. It is safe for concurrent use.
type Policy struct {
	home     state.Home
	userHome string
	env      expand.Environ
	binary   string
	state    []string // what only Countersign writes
	secrets  []string // what only Countersign reads

	entries   []integrity.Entry
	patterns  []string
	set       *pattern.Set // nil without a registry
	repoPaths []string
	ask       []string
}

// New prepares a policy. It opens no file, however many are registered.
func New(o Options) (*Policy, error) {
	h := o.Home
	p := &Policy{
		home: h, userHome: integrity.RootsOf(h, "").User,
		secrets:   []string{h.Secrets(), integrity.KeyFile(h)},
		repoPaths: o.Config.Integrity.RepoPaths, ask: o.Config.Exec.Ask,
	}
	p.env = expand.ListEnviron(append([]string{"KOLO_HOME=" + h.Dir, "HOME=" + p.userHome}, o.Env...)...)
	if key := p.env.Get("KOLO_INTEGRITY_KEY_FILE").String(); filepath.IsAbs(key) {
		p.secrets = append(p.secrets, key)
	}
	p.state = append(append(integrity.OwnState(h), h.ConfigFile()), p.secrets...)
	var err error
	p.binary, err = os.Executable()
	if err != nil {
		return nil, fmt.Errorf("can't find this program's own file, to protect it: %w", err)
	}
	p.state = append(p.state, p.binary)
	if o.Registry != nil {
		p.entries, p.patterns = o.Registry.Protected(), o.Registry.Patterns
		p.set, err = o.Registry.Set(h)
		if err != nil {
			return nil, err
		}
	}
	if _, err := pattern.Compile(p.repoPaths, "/", p.userHome); err != nil {
		return nil, fmt.Errorf("integrity.repoPaths: %w", err)
	}
	return p, nil
}

// Decide judges one call.
func (p *Policy) Decide(c Call) (d Decision) {
	defer func() { // agents run the call when their hook crashes
		if r := recover(); r != nil {
			d = refuse("Countersign failed while checking this call (%v). Try a simpler form, and tell a person.", r)
		}
	}()
	cwd, err := filepath.Abs(c.Cwd)
	if err != nil {
		return refuse("Countersign can't tell which folder the call starts in (%v). Give an absolute working folder.", err)
	}
	g := p.newGuard(cwd)
	d = g.decide(c)
	if !d.Deny && g.edits != nil {
		refused := g.edits[0].Refusal()
		refused.Edits, refused.Ask = g.edits, d.Ask
		return refused
	}
	return d
}

func (g *guard) decide(c Call) Decision {
	switch c.Tool {
	case Write, Edit:
		if c.Path == "" {
			return refuse("The call names no file, so Countersign can't check it. Give the file's path.")
		}
		return g.named(shell.Write, c.Path)
	case Read:
		return g.named(shell.Read, c.Path)
	case ApplyPatch:
		return g.patch(c.Input)
	case Exec:
		return g.exec(c.Command)
	}
	return refuse("Countersign knows no tool %q. Use write, edit, apply_patch, exec or read.", c.Tool)
}

// named judges a path that a tool is given. Some tools expand ~ or clean the
// path before the kernel sees it, so each reading counts.
func (g *guard) named(op shell.Op, name string) Decision {
	paths := []string{name}
	if !filepath.IsAbs(name) {
		paths[0] = g.cwd + "/" + name
	}
	if clean := filepath.Clean(paths[0]); clean != paths[0] {
		paths = append(paths, clean)
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		paths = append(paths, filepath.Join("/", g.env.Get("HOME").String(), name[1:]))
	}
	for _, path := range paths {
		if d := g.judge(shell.Effect{Op: op, Path: path, Below: shell.Everything}); d.Deny {
			return d
		}
	}
	return Decision{}
}

func (g *guard) patch(text string) Decision {
	effects, err := shell.Patched(text, -1)
	if err != nil {
		return refuse("Countersign can't check this call: %v. Split it.", err)
	}
	for _, e := range effects {
		if d := g.named(e.Op, e.Path); d.Deny {
			return d
		}
	}
	return Decision{}
}

func (g *guard) exec(command string) (d Decision) {
	ask := false
	err := shell.Analyse(command, shell.Options{
		Dir: g.cwd, Env: g.env, Files: g.files, Protected: g.protected,
		Visit: func(e shell.Effect) bool {
			if e.Op == shell.Run {
				d, ask = g.operator(e), ask || g.asks(e.Args)
			} else {
				d = g.judge(e)
			}
			return !d.Deny
		},
	})
	if err != nil {
		return refuse("Countersign can't check this command: %v. Split it into smaller commands.", err)
	}
	d.Ask = ask && !d.Deny
	return d
}
