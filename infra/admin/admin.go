// Package admin is the command line of countersign-admin. It works on a
// deployment's table and keys directly, with the operator's AWS credentials.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/release"
)

// Run runs a command and returns its exit code: 1 when the org exists
// already, and 2 for usage, settings or a failure of AWS.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := group("countersign-admin", "Operate a Countersign deployment",
		group("org", "Manage orgs", orgCreate(), orgToken()),
		group("key", "Manage the signing key", keyRotate()),
		group("table", "Manage the table", tableAdopt()))
	root.Long = root.Short + ".\n\nIt needs your AWS credentials, and the settings in the stack's AdminEnvironment output.\n" +
		"It exits 1 if an org exists already, and 2 on any other failure."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = release.Current().String()
	root.PersistentFlags().Bool("json", false, "print the result as JSON")
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "countersign-admin:", err)
	if errors.Is(err, tenant.ErrOrgExists) {
		return 1
	}
	return 2
}

// group returns a command that only holds others. Left to itself, cobra would exit 0 on a mistyped one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("name a command; `%s --help` lists them", cmd.CommandPath())
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// report prints a command's result: text, or value with --json.
func report(cmd *cobra.Command, text string, value any) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		text = string(encoded)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}
