package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
)

func syncCommand(a *app) *cobra.Command {
	var req host.SyncRequest
	cmd := &cobra.Command{
		Use:   "sync [JOB...]",
		Short: "Send the records that are waiting, and check the control plane",
		Long: `Send the records that wait in this host's spool, oldest first, and seal the
audit log's newest line in the org's chain. Then demand proof that the chain has
only grown since this host last looked, and holds each record that it acknowledged.
A record under this host's id that it didn't sign raises an alarm too.
A JOB that is named is sent again, from the copy that the host keeps for as long as record.keep says.`,
		RunE: a.onHost(func(cmd *cobra.Command, jobs []string) error {
			if (req.Refile || req.SetAside) && len(jobs) == 0 {
				return console.Usagef(cmd, "missing JOB; `countersign sync` names those that are stuck")
			}
			if err := checkSaveTo(cmd, req.SaveCheckpoint); err != nil {
				return err
			}
			req.Jobs = jobs
			result, err := a.host.Sync(cmd.Context(), req)
			if result == nil {
				return err
			}
			if err == nil && result.Stuck > 0 {
				err = errFailed
			}
			return cmp.Or(err, a.Report(result, syncText(result)))
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&req.AcceptFork, "accept-fork", false,
		"after the control plane or this host was restored from backup: take the chain as it is, and post again what it lost")
	flags.BoolVar(&req.Refile, "refile", false, "record each JOB under a new id, if it was refused because its id or idempotency key is taken")
	flags.BoolVar(&req.SetAside, "set-aside", false, "give up on each JOB that is refused or damaged, and keep its file under undelivered/")
	flags.StringVar(&req.SaveCheckpoint, "save-checkpoint", "", "write the checkpoint that this host holds to `FILE`")
	cmd.MarkFlagsMutuallyExclusive("refile", "set-aside")
	return cmd
}

func syncText(result *host.SyncResult) string {
	left := 0
	for _, o := range result.Jobs {
		if !o.Acknowledged() || o.Unnoted != nil {
			left++
		}
	}
	lines := []string{fmt.Sprintf("Delivered %s; %d left in the spool.", escape.Count(result.Delivered, "record"), left)}
	w := result.Witness
	if w.AnchorWait > 0 {
		lines = append(lines, fmt.Sprintf("The audit log's newest events are NOT anchored yet, as anchors are rate-limited; sync again in %s.",
			escape.Count(w.AnchorWait, "second")))
	} else if w.Anchor != "" {
		lines = append(lines, "Anchored the audit log.")
	}
	switch w.State {
	case host.WitnessUnsigned:
		lines = append(lines, "The control plane has no signing key, so nothing can be witnessed.")
	case host.WitnessOK:
		size := escape.Count(int(w.Checkpoint.Size), "record")
		line := fmt.Sprintf("The chain is consistent at %s; %d of this host's newly proven", size, w.Proven)
		if w.Waiting > 0 {
			line += fmt.Sprintf(", %d not sealed yet", w.Waiting)
		}
		lines = append(lines, line+".")
	}
	return strings.Join(lines, "\n")
}
