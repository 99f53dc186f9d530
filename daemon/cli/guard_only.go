package cli

import (
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
)

func testCommand(a *app) *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "test [--guard CMD] [--job-id ID]",
		Short: "Run the guard alone and seal the record",
		Long: `Run the guard on a clean checkout of this work tree, uncommitted files included, then
sign the record and send it. The record has no worker: it shows that the tree was
tested, and says nothing of who wrote it.

The job id is the last line on stdout. Exit codes: 0 passed, 1 failed, 2 not started,
3 a policy file changed.`,
		Example: `  countersign test
  countersign test --guard 'go test ./...'`,
		Args: cobra.NoArgs,
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd); err != nil {
				return console.Usagef(cmd, "%v", err)
			}
			return a.runJob(cmd.Context(), f.request())
		}),
	}
	cmd.Flags().SortFlags = false
	f.register(cmd)
	return cmd
}
