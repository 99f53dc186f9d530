package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/host"
)

func testCommand(a *app) *cobra.Command {
	var f jobFlags
	var base string
	cmd := &cobra.Command{
		Use:   "test [--guard CMD] [--job-id ID]",
		Short: "Run the guard alone and seal the record",
		Long: `Run the guard on a clean checkout of this work tree, uncommitted files included, and
seal the record. It shows that the tree was tested, and says nothing of who wrote it.
The job id and exit codes are those of run.

Inside a sandboxed session it takes no flags but --json.`,
		Example: `  countersign test
  countersign test --guard 'go test ./...'`,
		Args: cobra.NoArgs,
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			if host.InJob() {
				return a.askTest(cmd)
			}
			if err := f.check(cmd); err != nil {
				return console.Usagef(cmd, "%v", err)
			}
			req := f.request()
			if cmd.Flag("base").Changed {
				if strings.TrimSpace(base) == "" || f.policyRef != "" {
					return console.Usagef(cmd, "--base must name a branch or commit, and takes the place of --policy-ref")
				}
				req.PolicyRef, req.ProjectAtTip = base, true
			}
			return a.runJob(cmd.Context(), req)
		}),
	}
	cmd.Flags().SortFlags = false
	f.register(cmd)
	cmd.Flags().StringVar(&base, "base", "", "test a pull request into `REF`: like --policy-ref, but with REF's own project file")
	return cmd
}

// askTest has the session around this process run its guard.
func (a *app) askTest(cmd *cobra.Command) error {
	var given string
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "json" {
			given = flag.Name
		}
	})
	if given != "" {
		return console.Usagef(cmd, "inside `countersign run`, `test` takes no --%s: what is tested, and how, was fixed at the start", given)
	}
	code, err := host.AskTest(cmd.Context(), host.TestCall{JSON: a.JSON, Stdout: a.Stdout, Stderr: a.Stderr})
	return cmp.Or(err, exitWith(code))
}

// answerTest is the session's end of [app.askTest]. It prints to the caller what `test` would.
func answerTest(call host.TestCall, test host.SessionTest) int {
	caller := &app{Console: console.New(explain)}
	caller.Stdout, caller.Stderr, caller.JSON = call.Stdout, call.Stderr, call.JSON
	result, err := test(caller.Notef)
	return caller.Finish(caller.reportRun(result, err, noStream))
}
