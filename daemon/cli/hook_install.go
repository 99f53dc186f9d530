package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/hook/install"
	"github.com/countersign/countersign/daemon/internal/state"
)

func hookInstallCommand(a *app) *cobra.Command {
	o := install.Options{Timeout: hook.Timeout}
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "install " + strings.Join(agent.Installable(), "|"),
		Short: "Add the hook to an agent's settings, and protect its instruction files",
		Long: `Add the hook to an agent's settings, and protect its instruction files.

Exits 1, saying what is left to do, if the agent would skip the hook.`,
		Args: console.Takes("the agent: " + agent.Choices()),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Agent = args[0]
			var errs [4]error
			o.Home, errs[0] = state.Locate()
			o.UserHome, errs[1] = os.UserHomeDir()
			o.Dir, errs[2] = os.Getwd()
			o.Program, errs[3] = lastingProgramPath()
			if err := errors.Join(errs[:]...); err != nil {
				return err
			}
			o.UserHome = filepath.Clean(o.UserHome)
			plan, err := install.New(cmd.Context(), o)
			if err != nil {
				return err
			}
			if printOnly {
				text, err := plan.Print()
				if err != nil {
					return err
				}
				a.Notef("this is %s with the hook; nothing was written", plan.File)
				return a.RecordWriter(a.Stdout)([]byte(strings.TrimSuffix(string(text), "\n")))
			}
			result, err := plan.Apply(cmd.Context())
			if _, ok := errors.AsType[install.GateError](err); ok {
				return gateError(err)
			} else if err != nil {
				return err
			}
			return a.reportInstall(o.Agent, result)
		},
	}
	cmd.Flags().BoolVar(&o.Managed, "managed", false, "use the administrator's settings, which hold for every user")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the settings file with the hook in it, and write nothing")
	return cmd
}

// lastingProgramPath prefers the name that we were started by: a package
// manager's link outlives the version that it leads to.
func lastingProgramPath() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if named, err := exec.LookPath(os.Args[0]); err == nil {
		if named, err = filepath.Abs(named); err == nil {
			if target, _ := filepath.EvalSymlinks(named); target == program {
				return named, nil
			}
		}
	}
	return program, nil
}

func (a *app) reportInstall(name string, r install.Result) error {
	var text strings.Builder
	for _, path := range r.Registered {
		fmt.Fprintf(&text, "registered %s\n", escape.Line(path))
	}
	switch file := escape.Line(r.File); {
	case len(r.Todo) > 0:
		fmt.Fprintf(&text, "The hook is in %s, but %s is not protected yet. Left to do:", file, name)
	case r.Changed:
		fmt.Fprintf(&text, "Installed the hook in %s.", file)
	default:
		fmt.Fprintf(&text, "The hook is in %s already.", file)
	}
	for _, step := range r.Todo {
		text.WriteString("\n- " + escape.Indented(step, "    "))
	}
	if r.Caveat != "" {
		a.Notef("%s", r.Caveat)
	}
	if err := a.Report(r, text.String()); err != nil || len(r.Todo) == 0 {
		return err
	}
	return console.Failed(nil)
}
