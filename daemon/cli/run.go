package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

type runFlags struct {
	task, guard, jobID, source, submittedBy, idempotencyKey, policyRef string
	guardInPlace                                                       bool
	sandbox, network                                                   string
	loop                                                               loopFlags
}

func runCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run --task TEXT --guard CMD [flags] -- AGENT [ARG...]",
		Short: "Run an agent, test its work and seal the record",
		Long: `Run an agent in a sandbox in this folder, run the guard on a clean checkout of the
result, then sign the record and send it. A job that fails gets its record too.

An argument {prompt} becomes the task and, in later rounds, the feedback. Without one,
the agent finds the task in COUNTERSIGN_TASK and its feedback on stdin.

The job id is the last line on stdout. Exit codes: 0 passed, 1 failed, 2 not started,
3 a policy file changed.`,
		Example: `  countersign run --task 'Fix the retry test' --guard 'go test ./...' -- \
    claude -p '{prompt}' --permission-mode acceptEdits --output-format json`,
		RunE: a.onHost(func(cmd *cobra.Command, agent []string) error {
			if err := f.check(agent, cmd); err != nil {
				return console.Usagef(cmd, "%v", err)
			}
			return a.run(cmd.Context(), f, agent)
		}),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after the agent's name are the agent's
	flags.SortFlags = false
	flags.StringVar(&f.task, "task", "", "the `TEXT` of what the agent is asked to do")
	flags.StringVar(&f.guard, "guard", "", "the shell `CMD` that checks the result")
	flags.BoolVar(&f.guardInPlace, "guard-in-place", false, "run the guard in the work tree, ignored files included")
	f.loop.register(cmd)
	flags.StringVar(&f.sandbox, "sandbox", "auto", "`MODE` auto, or none, which leaves the signing key within the agent's reach")
	flags.StringVar(&f.network, "network", record.NetworkAllow, "`MODE` allow, or deny, which cuts every step off from the network")
	flags.StringVar(&f.policyRef, "policy-ref", "", "the `REF` whose policy files count as reviewed (default: origin/HEAD, else HEAD)")
	flags.StringVar(&f.jobID, "job-id", "", "the job's `ID` (default: a new one)")
	flags.StringVar(&f.idempotencyKey, "idempotency-key", "", "allow only one record with this `KEY`")
	flags.StringVar(&f.source, "source", "", "`WHERE` the task came from (default: the GitHub Actions run)")
	flags.StringVar(&f.submittedBy, "submitted-by", "", "`WHO` asked (default: who started the GitHub Actions run)")
	f.loop.registerStated(cmd)
	return cmd
}

func (f runFlags) check(agent []string, cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	switch {
	case cmd.ArgsLenAtDash() < 0 && slices.Contains(agent, "--"):
		return fmt.Errorf("%q stands before the --; quote a task or a command that has spaces in it, or put a -- before the agent",
			agent[0])
	case strings.TrimSpace(f.task) == "":
		return errors.New("missing --task; say what the agent is asked to do")
	case strings.TrimSpace(f.guard) == "":
		return errors.New("missing --guard; give the command that checks the result, such as 'make test'")
	case len(agent) == 0:
		return errors.New("missing the agent; put its command after --")
	case len(f.guard) > record.MaxCommand:
		return fmt.Errorf("--guard is over the limit of %d KiB; put it in a script in the repository", record.MaxCommand>>10)
	case given("policy-ref") && strings.TrimSpace(f.policyRef) == "":
		return errors.New("--policy-ref is empty; name a branch, tag or commit, or leave it out")
	case given("job-id") && !record.ValidID(f.jobID):
		return errors.New(`--job-id must be ` + record.IDRule + `, and not "unknown"`)
	case f.sandbox != "auto" && f.sandbox != record.RuntimeNone:
		return errors.New("--sandbox must be auto or none")
	case f.network != record.NetworkAllow && f.network != record.NetworkDeny:
		return errors.New("--network must be allow or deny")
	case f.sandbox == record.RuntimeNone && f.network == record.NetworkDeny:
		return errors.New("--network deny needs the sandbox; leave out --sandbox none")
	}
	return f.loop.check()
}

func (a *app) run(ctx context.Context, f runFlags, agent []string) error {
	// A reader that has gone, as in `| head`, must not cost the record.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	req := host.RunRequest{PolicyRef: f.policyRef, NoSandbox: f.sandbox == record.RuntimeNone, DenyNetwork: f.network == record.NetworkDeny}
	req.ID, req.Agent = f.jobID, agent
	req.Guard, req.GuardInPlace = f.guard, f.guardInPlace
	req.Intent = record.Intent{Task: record.Known(f.task), IdempotencyKey: record.Known(f.idempotencyKey)}
	req.Source, req.SubmittedBy = f.source, f.submittedBy
	req.Stdin, req.Stdout, req.Stderr = os.Stdin, a.Stdout, a.Stderr
	if a.JSON {
		req.Stdout = a.Stderr
	}
	if err := a.addLoop(&req, f.loop); err != nil {
		return err
	}

	result, err := a.host.Run(ctx, req)
	if unsaved, ok := errors.AsType[*host.UnsavedError](err); ok {
		fmt.Fprintf(a.Stderr, "%s\n", escape.JSON(unsaved.Attestation))
	}
	if result == nil {
		return err
	}
	return a.reportRun(result, err)
}
