package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/shared/record"
)

type runFlags struct {
	task  string
	edits []string
	job   jobFlags
	loop  loopFlags
}

func runCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] AGENT [ARG...]",
		Short: "Run an agent in the sandbox, as a job or as a session, and seal its records",
		Long: `With --task, run an agent in the sandbox, run the guard on a clean checkout of the
result, and seal the record, even of a failure. An argument {prompt} becomes the task and,
in later rounds, the feedback. Without one, the agent finds the task in COUNTERSIGN_TASK
and its feedback on stdin.

The job id is the last line on stdout. Exit codes: 0 the guard passed, even if only with
changed tests, 1 failed, 2 not started, 3 a policy file changed.

With no --task it is a session: each turn that changes the tree gets a record, and the
guard runs when someone inside runs "countersign test". The exit code is the agent's, or 3
if a policy file changed. With --guard it is 0 only if the last test passed on the final tree.`,
		Example: `  countersign run claude
  countersign run --task 'Fix the retry test' -- \
    claude -p '{prompt}' --permission-mode acceptEdits --allowedTools Bash --output-format json`,
		RunE: a.onHost(func(cmd *cobra.Command, agent []string) error {
			if err := f.check(agent, cmd); err != nil {
				return console.Usagef(cmd, "%v", err)
			}
			if f.task == "" {
				return a.runSession(cmd.Context(), f, agent)
			}
			return a.run(cmd.Context(), f, agent)
		}),
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after the agent's name are the agent's
	flags.SortFlags = false
	flags.StringVar(&f.task, "task", "", "the `TEXT` of what the agent is asked to do (default: none, for a session)")
	flags.StringArrayVar(&f.edits, "allow-edit", nil, "let the agent change the policy file at `PATH`, which git keeps; repeat it for more")
	f.job.register(cmd)
	f.loop.register(cmd)
	f.loop.registerStated(cmd)
	return cmd
}

func (f runFlags) check(agent []string, cmd *cobra.Command) error {
	switch {
	case cmd.ArgsLenAtDash() < 0 && slices.Contains(agent, "--") && cmd.Flags().NFlag() > 0: // under an alias, it is the agent's
		return fmt.Errorf("%q stands before the --; quote a task or a command that has spaces in it, or put a -- before the agent",
			agent[0])
	case len(agent) == 0:
		return errors.New("missing the agent; put its command after --")
	case strings.TrimSpace(f.task) == "" && (cmd.Flags().Changed("task") || slices.Contains(agent, "{prompt}")):
		return errors.New("missing --task; say what the agent is asked to do")
	case slices.Contains(f.edits, ""):
		return errors.New("--allow-edit is empty; name a policy file, such as AGENTS.md")
	}
	return cmp.Or(f.job.check(cmd), f.loop.check(), f.checkSession(cmd))
}

func (a *app) run(ctx context.Context, f runFlags, agent []string) error {
	req := f.job.request()
	req.Agent, req.Intent.Task = agent, record.Known(f.task)
	req.AllowEdit = f.edits
	if err := a.addLoop(&req, f.loop); err != nil {
		return err
	}
	return a.runJob(ctx, req)
}
