// Package install puts the hook into an agent's settings, and the agent's
// instruction and settings files under the integrity gate.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
)

// Options says what to install, and for whom.
type Options struct {
	Agent   string
	Managed bool   // use the administrator's settings, not the user's
	Program string // the absolute path of countersign
	Timeout int    // the hook's, in seconds

	Home     state.Home
	UserHome string
	Dir      string // the working folder, whose repository's settings are looked at too
	Root     string // what stands for / in the paths of managed settings
}

// A Plan is an installation that has written nothing yet.
type Plan struct {
	Options
	// File is the settings file that takes the hook.
	File string
	// Trust has [Plan.Apply] vouch for the hooks in the user's name, to an agent that asks for that.
	Trust bool

	site *agent.Site
}

// A Result is what an installation did.
type Result struct {
	File    string `json:"file"`
	Changed bool   `json:"changed"`
	// Registered are the files that the registry didn't have before.
	Registered []string `json:"registered"`
	// Todo is what a person must do before the agent is held to the hook.
	Todo   []string `json:"todo"`
	Caveat string   `json:"caveat,omitzero"`
}

// New plans an installation.
func New(ctx context.Context, o Options) (*Plan, error) {
	if !slices.Contains(agent.Installable(), o.Agent) {
		return nil, fmt.Errorf("there is no installer for %q; name %s", o.Agent, agent.Choices())
	}
	site, err := agent.Named(o.Agent).Locate(o.UserHome, o.Root)
	if err != nil {
		return nil, err
	}
	site.Managed, site.WorkDir, site.Top = o.Managed, o.Dir, o.Dir
	site.Entries, err = entries(o, site.Hook)
	if err != nil {
		return nil, err
	}
	p := &Plan{Options: o, File: site.UserFile, site: site}
	if o.Managed {
		p.File = site.ManagedFile
	}
	if top, err := git.Top(ctx, o.Dir); err == nil {
		p.site.Top = top
	}
	return p, nil
}

// What follows the agent's name in a hook's shell line.
const (
	// Agents take only exit code 2 for a refusal, so a crash or a missing program must become that.
	judgeEnding = " || exit 2"
	// At any other event they take output or a failure for an instruction.
	recordEnding = " >/dev/null 2>&1 || true"
)

// entries returns our hook for each of the agent's events.
func entries(o Options, hook agent.Hook) (all []agent.Entry, err error) {
	start, err := command(o)
	for _, event := range hook.Events {
		e := agent.Entry{Event: event.Name, Handler: hook.Handler}
		e.Handler.Command = start + "hook " + o.Agent + judgeEnding
		if event.Kind != agent.ToolStarted {
			e.Handler = agent.Handler{Name: hook.Handler.Name, Command: start + "hook record " + o.Agent + recordEnding}
		}
		if event.OfTools {
			e.Matcher = hook.Matcher
		}
		seconds := min(o.Timeout, cmp.Or(event.MaxSeconds, o.Timeout))
		e.Handler.Type, e.Handler.Timeout = "command", float64(time.Duration(seconds)*time.Second/hook.TimeoutUnit)
		all = append(all, e)
	}
	return all, err
}

// command is the start of a shell line that runs countersign.
func command(o Options) (string, error) {
	var line strings.Builder
	for _, word := range []struct{ prefix, path, usual string }{
		{"KOLO_HOME=", o.Home.Dir, filepath.Join(o.UserHome, ".kolo")},
		{"KOLO_INTEGRITY_KEY_FILE=", integrity.KeyFile(o.Home), o.Home.IntegrityKey()},
		{"", o.Program, ""},
	} {
		if word.path == word.usual {
			continue
		}
		quoted, err := syntax.Quote(word.path, syntax.LangPOSIX)
		if err != nil {
			return "", fmt.Errorf("%q can't be written in a shell command; give it a plainer name", word.path)
		}
		line.WriteString(word.prefix + quoted + " ")
	}
	return line.String(), nil
}

// Print returns the settings file as it would be with the hook.
func (p *Plan) Print() ([]byte, error) {
	settings, err := p.settings()
	return settings.after, err
}

// Copies returns the user's files as they would be with the hooks installed and trusted, for a sandbox to show in their place.
// It leaves out a file that needs no change, and all of them if the administrator's settings have the hooks. It writes nothing.
func (p *Plan) Copies() (copies []agent.Copy, err error) {
	managed := Plan{Options: p.Options, File: p.site.ManagedFile, site: p.site}
	if e, err := managed.settings(); err == nil && !e.changed() {
		return nil, nil
	}
	settings, err := p.settings()
	if err != nil {
		return nil, err
	}
	trust, err := p.trust()
	if err != nil {
		return nil, err
	}
	for _, e := range []edit{settings, trust} {
		if e.changed() {
			copies = append(copies, agent.Copy{Path: e.path, Text: e.after})
		}
	}
	return copies, nil
}

// trust vouches for the hooks where [Plan.settings] has put them, if the agent needs that.
func (p *Plan) trust() (e edit, err error) {
	if p.site.Hook.Trust != nil && !p.Managed {
		e.path, e.before, e.after, err = p.site.Hook.Trust(p.site)
	}
	return e, err
}

// Apply installs the hook and protects the agent's files. It writes nothing
// unless every file parses and the gate passes; a failing gate is a [GateError].
func (p *Plan) Apply(ctx context.Context) (Result, error) {
	settings, err := p.settings()
	if err != nil {
		return Result{}, err
	}
	r := Result{File: p.File, Changed: settings.changed(), Caveat: p.site.Hook.Caveat}
	r.Todo, err = p.site.Hook.Obstacles(p.site)
	if err != nil {
		return r, err
	}
	var trust edit
	if p.Trust {
		trust, err = p.trust()
		if err != nil {
			return r, err
		}
	}
	// Under sudo the registry would be root's, or would become unreadable to its owner.
	if p.Managed && os.Geteuid() == 0 && os.Getenv("SUDO_UID") != "" && os.Getenv("SUDO_UID") != "0" {
		r.Todo = append(r.Todo, "Run this command again without sudo, as each user who runs the agent, to protect their files.")
		return r, p.save(settings)
	}
	unlock, err := p.Home.Lock("install")
	if err != nil {
		return r, err
	}
	defer unlock()
	protection, err := p.protection(ctx)
	if err != nil {
		return r, err
	}
	if err := p.save(settings); err != nil {
		return r, err
	}
	r.Registered, err = protection.apply(ctx, settings)
	if err != nil {
		return r, fmt.Errorf("the hook is in %s, but the agent's files aren't protected yet: %w", p.File, err)
	}
	if !trust.changed() {
		return r, nil
	}
	if err := trust.save(0o600); err != nil {
		return r, err
	}
	r.Changed = true
	r.Todo, err = p.site.Hook.Obstacles(p.site)
	return r, err
}

func (p *Plan) save(settings edit) error {
	if !p.Managed {
		return settings.save(0o600)
	}
	err := settings.save(0o644)
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w\nRun this command with sudo and then again without, or give the output of --print to an administrator", err)
	}
	return err
}
