package cli

import (
	"cmp"
	"errors"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/shared/record"
)

// reportRun prints a job's receipt and then its id. err is about sending its record.
func (a *app) reportRun(run *host.RunResult, err error) error {
	text := evidence.RunReceipt(run)
	if run.URL != "" {
		text += "\n  Dashboard    " + escape.Line(run.URL)
	}
	if err != nil {
		// Said now, so that the id is also last where both streams are shown together.
		a.Notef("%v", verifier.Pinned.Attach(err))
		err = console.Said(err)
	} else if !run.Passed || run.Stuck() {
		err = errFailed
	}
	r := run.Record
	if record.Is(r.Execution.Host.Integrity, record.IntegrityFailed) {
		err = console.Said(errors.Join(err, errPolicyChanged))
	}
	return cmp.Or(err, a.Report(run.Summary(), text+"\n"+r.JobID))
}
