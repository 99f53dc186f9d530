package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/console"
	"github.com/countersign/countersign/daemon/verifier"
	"github.com/countersign/countersign/shared/verify"
)

// This package's names for what console and verifier provide.

const (
	exitFailed = console.ExitFailed
	exitUsage  = console.ExitUsage
	exitGate   = console.ExitGate
)

var (
	failed   = console.Failed
	exitCode = console.ExitCode
	group    = console.Group
	takes    = console.Takes
	usagef   = console.Usagef
)

type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return e.Unwrap().Error() }
func (e *exitError) Unwrap() error { return console.Exit(e.code, e.err) }

func (a *app) console() *console.Console {
	return &console.Console{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, JSON: a.json, Remedy: a.Remedy}
}

func (a *app) notef(format string, args ...any)            { a.console().Notef(format, args...) }
func (a *app) report(v any, text string) error             { return a.console().Report(v, text) }
func (a *app) recordWriter(w io.Writer) func([]byte) error { return a.console().RecordWriter(w) }
func (a *app) open(path string) (io.ReadCloser, error)     { return a.console().Open(path) }

type trustFlags struct {
	verifier.Flags
	keys, hosts, org string
}

func (f *trustFlags) register(cmd *cobra.Command) { f.Register(cmd) }

func (f *trustFlags) resolve(cmd *cobra.Command) (trust, error) {
	if f.keys+f.hosts+f.org != "" {
		f.Keys, f.Hosts, f.Org = f.keys, f.hosts, f.org
	}
	t, err := f.Resolve(cmd, pinnedKeys)
	return trust{t.Options, t.Source, t.Source == verifier.SourcePinned}, err
}

type trust struct {
	verify.Options
	source string
	pinned bool
}

func (t trust) lacksKey(err error) bool { return verifier.Trust{Source: t.source}.LacksKey(err) }
func (t trust) explain(err error) error { return verifier.Trust{Source: t.source}.Explain(err) }
