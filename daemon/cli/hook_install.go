package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
)

func hookInstallCommand(a *app) *cobra.Command {
	var managed, printOnly, trust bool
	cmd := &cobra.Command{
		Use:   "install " + strings.Join(agent.Installable(), "|"),
		Short: "Add the hook to an agent's settings, and protect its instruction files",
		Long: `Add the hook to an agent's settings, and protect its instruction files.

Exits 1, saying what is left to do, if the agent would skip the hook.`,
		Args: console.Takes("the agent: " + agent.Choices()),
		RunE: a.onHost(func(cmd *cobra.Command, args []string) error {
			plan, err := a.host.PlanHook(cmd.Context(), args[0], managed)
			if err != nil {
				return err
			}
			if printOnly {
				text, err := plan.Print()
				if err != nil {
					return err
				}
				a.Notef("this is %s with the hook; nothing was written", plan.File)
				return a.WriteRecord([]byte(strings.TrimSuffix(string(text), "\n")))
			}
			plan.Trust = trust
			result, err := a.host.InstallHook(cmd.Context(), plan)
			if err != nil {
				return err
			}
			return a.reportInstall(args[0], result)
		}),
	}
	cmd.Flags().BoolVar(&managed, "managed", false, "use the administrator's settings, which hold for every user")
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the settings file with the hook in it, and write nothing")
	cmd.Flags().BoolVar(&trust, "trust", false, "also mark the hooks as trusted, for an agent that skips them until then")
	return cmd
}

func (a *app) reportInstall(name string, r host.InstalledHook) error {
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
	return errFailed
}
