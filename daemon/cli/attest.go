package cli

import (
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
)

func attestCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attest FILE|-",
		Short: "Record jobs that another program ran and reports",
		Long: `Sign and post jobs that another harness, such as your CI, ran and reports. Their
records say that this host did not watch them. The input is JSON in the shape of a
record: one object, several, or an array. Only job_id is needed; a missing fact is
"unknown". The same input again gives the same records, so it is safe to repeat.`,
		Example: `  echo '{"job_id": "job-1", "verification": {"final_outcome": "pass"}}' | countersign attest -`,
		Args:    console.Takes("FILE, or - for stdin"),
		RunE:    a.onHost(a.attest),
	}
}

func (a *app) attest(cmd *cobra.Command, args []string) error {
	debug.SetMemoryLimit(192 << 20) // reading one large value leaves as much garbage again
	outcomes, err := a.host.Attest(cmd.Context(), func() (io.ReadCloser, error) { return a.Open(args[0]) })
	for _, o := range outcomes {
		line := o.JobID + " " + string(o.State)
		if o.Seq > 0 {
			line += fmt.Sprintf(" seq %d %s", o.Seq, o.RecordHash)
		}
		if err := a.Report(o, escape.Line(line)); err != nil {
			return err
		}
		if err == nil && o.Stuck() {
			err = errFailed
		}
	}
	return err
}
