package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
)

// jobOnlyFlags mean nothing to a session.
var jobOnlyFlags = strings.Fields(`job-id idempotency-key guard-in-place critic rounds timeout deliver plan
	model critic-model provider input-tokens output-tokens cost-usd`)

func (f runFlags) checkSession(cmd *cobra.Command) error {
	for _, name := range jobOnlyFlags {
		if f.task == "" && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a job, and with no --task this is a session; add --task, "+
				"or put the flag after the agent's name if it is the agent's", name)
		}
	}
	return nil
}

// runSession leaves stdout to the agent, with --json too.
func (a *app) runSession(ctx context.Context, f runFlags, agent []string) error {
	outliveReaders()
	over, stop := host.Terminable(ctx)
	defer stop()
	a.StopWaitingAt(over.Done())
	req := host.SessionRequest{RunRequest: f.job.request(), HoldNotes: a.HoldNotes, Alertf: a.Alertf, AnswerTest: answerTest}
	req.Agent, req.Stdin, req.Stdout, req.Stderr = agent, os.Stdin, a.Stdout, a.Stderr
	req.AllowEdit = f.edits
	result, err := a.host.RunSession(over, req)
	if result == nil {
		return err
	}
	if err != nil {
		a.Notef("%v", err)
	}
	// A script that names a guard takes exit 0 for its pass.
	unguarded := f.job.guard != "" && !result.Passed
	if unguarded {
		a.Notef("the guard has not passed on this tree: a session runs it only for `countersign test`; " +
			"give --task to have it run when the agent ends")
	}
	a.reportSession(result)
	switch {
	case result.PolicyChanged:
		return errPolicyChanged
	case result.ExitCode == 0 && err != nil: // its work may be unrecorded
		return console.Said(err)
	case result.ExitCode == 0 && unguarded:
		return errFailed
	}
	return exitWith(result.ExitCode)
}

func (a *app) reportSession(result *host.SessionResult) {
	if a.JSON {
		onStderr := console.New(explain)
		onStderr.Stdout, onStderr.JSON = a.Stderr, true
		_ = onStderr.Report(result, "") // the terminal may have gone
		return
	}
	text := fmt.Sprintf("the session made %s and ran %s", escape.Count(len(result.Records), "record"), escape.Count(result.Tests, "test"))
	if result.Passed {
		text += "; the last passed on this tree"
	}
	if n := len(result.Records); n > 0 {
		text += fmt.Sprintf("; `countersign show %s` prints the last turn", result.Records[n-1].JobID)
	}
	a.Notef("%s", text)
}
