package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/outbox"
)

func attestCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attest FILE|-",
		Short: "Record jobs that another program ran and reports",
		Long: `Sign and send jobs that another program ran. Their records say that this host did not
watch them. The input is JSON in the shape of a record: one object, several, or an array.
Only job_id is needed, and a missing fact is "unknown". A time may be in RFC 3339, or as
SQL, git or date prints it, and needs a zone. The host supplies its org and identity, drops
members that only run observes, redacts secrets and cuts what is over a limit.

On an open pipe, each job is sent as it arrives. On SIGTERM or Ctrl-C, it signs all that
it has read and exits 2.

Repeating a job is safe, but other facts under its id are refused (exit 1). A malformed
job is named and the rest go on (exit 2). Each job gets a line with its state:

  sealed            in the chain
  accepted          stored by the control plane, which will seal it
  spooled           waiting on disk; exit 2 on an ephemeral or revoked host
  refused, damaged  kept in the spool; see sync`,
		Example: `  echo '{"job_id": "job-1", "verification": {"final_outcome": "pass"}}' | countersign attest -`,
		Args:    console.Takes("FILE, or - for stdin"),
		RunE:    a.onHost(a.attest),
	}
}

func (a *app) attest(cmd *cobra.Command, args []string) error {
	debug.SetMemoryLimit(192 << 20) // reading one large value leaves as much garbage again
	// A reader that has gone or stalled must not cost the reports that are still to come.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var unwritten, stuck error
	stop := func() {}
	defer func() { stop() }()
	open := func() (io.ReadCloser, error) {
		input, err := a.Open(args[0]) // a FIFO may keep this waiting, and a signal then ends the program
		var interrupted context.Context
		interrupted, stop = host.Interruptible(cmd.Context())
		a.StopWaitingAt(interrupted.Done())
		return input, err
	}
	err := a.host.Attest(cmd.Context(), open, func(o outbox.Outcome) {
		line := o.JobID + " " + string(o.State)
		if o.Seq > 0 {
			line += fmt.Sprintf(" seq %d %s", o.Seq, o.RecordHash)
		}
		unwritten = cmp.Or(unwritten, a.Report(o, escape.Line(line)))
		if o.Stuck() {
			stuck = errFailed
		}
	})
	return cmp.Or(unwritten, err, stuck)
}
