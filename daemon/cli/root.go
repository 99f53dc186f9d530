// Package cli is the countersign command line.
package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/sandbox"
)

// Main runs the command in os.Args and returns its exit code.
func Main() int {
	sandbox.Enter()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	err := rootCommand(a).Execute()
	if err != nil && err.Error() != "" {
		a.notef("%v", err)
	}
	return exitCode(err)
}

func rootCommand(a *app) *cobra.Command {
	root := group("countersign", "Signed, chained records of what coding agents did",
		enrollCommand(a), signing(runCommand(a)), signing(attestCommand(a)), signing(syncCommand(a)), bundleCommand(a), serveCommand(a), devicesCommand(a), approvalsCommand(a),
		showCommand(a), jobsCommand(a), exportCommand(a), verifyCommand(a), checkCommand(a), integrityCommand(a), hookCommand(a), orgCommand(a), auditCommand(a), versionCommand(a))
	root.Long = root.Short + `

Environment:
  KIWI_API_URL  the control plane
  KIWI_TOKEN    a read or admin token, for show, jobs, check, export and org
  KIWI_INVITE   an invite with which a host that isn't enrolled enrols itself
  KOLO_HOME     the host's state and settings (default ~/.kolo)

  KOLO_INTEGRITY_KEY_FILE  the registry's key (default $KOLO_HOME/secrets/integrity.key)
  KOLO_INTEGRITY=warn      go on when the integrity gate fails; for development only

Exit codes: 0 fine, 1 a check or the job failed, 2 usage, settings or an unreachable
server, 3 the integrity gate failed.`
	root.Version = buildInfo().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print results as JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usagef(cmd, "%v", err) })
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	return root
}

// group returns a command that only holds others. Left to itself, cobra answers
// a mistyped subcommand with help and exit code 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				cmd.SetOut(cmd.ErrOrStderr())
				return &exitError{exitUsage, cmd.Help()}
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return usagef(cmd, "unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return usagef(cmd, "unknown command %q", args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// usagef reports a command line that makes no sense.
func usagef(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s\nSee `%s --help`", fmt.Sprintf(format, args...), cmd.CommandPath())
}

// takes requires exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return usagef(cmd, "missing %s", names[len(args)])
		}
		if len(args) > len(names) {
			return usagef(cmd, "too many arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}
