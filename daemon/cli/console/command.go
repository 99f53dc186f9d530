package console

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/shared/release"
)

// The exit codes besides 0.
const (
	ExitFailed = 1 // a check or the job failed
	ExitUsage  = 2 // usage, settings or an unreachable server
	ExitGate   = 3 // the integrity gate
)

// Run runs the command that os.Args names, one of commands or version, and
// returns its exit code. The program's help starts with about.
func (c *Console) Run(about string, commands ...*cobra.Command) int {
	root := Group("countersign", "Signed, chained records of what coding agents did", append(commands, c.versionCommand())...)
	root.Long = root.Short + "\n\n" + about
	root.Version = release.Current().String()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().BoolVar(&c.JSON, "json", false, "print results as JSON")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return Usagef(cmd, "%v", err) })
	help := bufio.NewWriter(c.Stdout) // it keeps the write error that cobra drops
	root.SetOut(help)
	root.SetErr(c.Stderr)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = root.Args, root.RunE // or an unknown shell gets help as its script
	}
	return c.Finish(cmp.Or(root.Execute(), help.Flush()))
}

// Finish tells the user of a command's error, if any, and returns its exit code.
func (c *Console) Finish(err error) int {
	if err == nil {
		return 0
	}
	if _, quiet := err.(*said); !quiet { //nolint:errorlint // what wraps it has more to say
		c.Notef("%v", err)
	}
	code, _ := c.explain(err)
	return code
}

type said struct{ error }

func (e *said) Unwrap() error { return e.error }

// Said marks an error that the user has seen already, so that it only decides the exit code.
func Said(err error) error { return &said{err} }

func (c *Console) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: Takes(),
		RunE: func(*cobra.Command, []string) error {
			build := release.Current()
			return c.Report(build, "countersign "+build.String())
		},
	}
}

// Group returns a command that only holds others. Left to itself, cobra answers
// a mistyped subcommand with help and exit code 0.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				cmd.SetOut(cmd.ErrOrStderr())
				return cmp.Or(cmd.Help(), Said(errors.New("no command")))
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return Usagef(cmd, "unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return Usagef(cmd, "unknown command %q", args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// Usagef reports a command line that makes no sense.
func Usagef(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s\nSee `%s --help`", fmt.Sprintf(format, args...), cmd.CommandPath())
}

// Takes requires exactly the named arguments.
func Takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return Usagef(cmd, "missing %s", names[len(args)])
		}
		if len(args) > len(names) {
			return Usagef(cmd, "too many arguments; usage: %s", cmd.UseLine())
		}
		return nil
	}
}
