package job

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// criticise runs the critic on result, which is nil without git.
func (j *Job) criticise(ctx context.Context, result *work) (approved bool, feedback string) {
	j.begin(record.PhaseCritic)
	j.spec.Notef("running the critic; its output goes to %s", j.outputPath())
	reply := criticReply{meter: agent.Meter{Totals: j.sessions}}
	exit, digest, err := j.runCritic(ctx, result, &reply)
	j.criticUsage = j.criticUsage.Plus(reply.meter.Usage())
	if err != nil || exit.Interrupted {
		j.end(j.outcomeOf(ctx, "critic", exit, err, ""), digest, "")
		return false, ""
	}
	verdict, err := reply.verdict(exit.Code)
	if err == nil && verdict.approved {
		err = j.checkUnchanged(ctx, result)
	}
	switch {
	case err != nil:
		j.spec.Notef("the critic gave no verdict that counts, so the job ends: %v", err)
		j.end(record.OutcomeError, digest, "")
		return false, ""
	case verdict.approved:
		j.end(record.OutcomeApproved, digest, verdict.reasons)
		return true, ""
	}
	j.rejections++
	j.spec.Notef("the critic rejected the change")
	j.end(record.OutcomeRejected, digest, verdict.reasons)
	return false, asFeedback("A reviewer rejected it:", verdict.review)
}

func (j *Job) runCritic(ctx context.Context, result *work, reply io.Writer) (proc.Exit, string, error) {
	diff, err := j.writeInput("diff", func(w io.Writer) error {
		if result == nil {
			_, err := io.WriteString(w, "There is no diff, because this is not a git repository. Read the files.\n")
			return err
		}
		ctx, cancel := withWindDown(ctx)
		defer cancel()
		return j.repo.Diff(ctx, result.criticBase, result.Tree, w)
	})
	var request *os.File
	if err == nil {
		defer func() { _ = diff.Close() }()
		request, err = j.writeInput("request", from(criticRequest(j.spec.Intent.Task.Or(""), diff)))
	}
	if err != nil {
		return proc.Exit{}, "", err
	}
	defer func() { _ = request.Close() }()
	return j.supervise(ctx, j.criticStep(), proc.Step{
		Argv: shell(j.spec.Critic), Dir: j.spec.Dir, Env: j.stepEnv(j.env, "COUNTERSIGN_DIFF_FILE="+diff.Name()),
		Stdin: request, Stderr: io.Discard, // apart from stdout, so that it is never quoted
	}, reply)
}

// checkUnchanged sees that a guard in place would still test result.
func (j *Job) checkUnchanged(ctx context.Context, result *work) error {
	if result == nil || !j.spec.GuardInPlace {
		return nil
	}
	now, err := j.snapshot(ctx, func(*work) {})
	if err == nil && now.Tree != result.Tree {
		err = errors.New("it changed the work tree; a critic may only read")
	}
	return err
}

const shellPath = "/bin/sh"

func shell(command string) []string { return []string{shellPath, "-c", command} }
