package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/evidence"
)

func exportCommand(a *app) *cobra.Command {
	var (
		after  int64
		saveTo string
	)
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the org's chain, one record a line",
		Long: `Print the org's chain as it is stored, one record a line, without verifying it. It reads with
KIWI_TOKEN. If it is cut short, it exits 2 and names the --after that continues it.
With --save-checkpoint, it exits 1 and saves nothing if the chain ends too early.`,
		Example: `  countersign export --save-checkpoint chain.checkpoint > chain.jsonl
  countersign verify chain.jsonl --checkpoint chain.checkpoint`,
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if after < 0 {
				return console.Usagef(cmd, "--after can't be negative")
			}
			if err := checkSaveTo(cmd, saveTo); err != nil {
				return err
			}
			api, err := a.host.AsUser("a read or admin")
			if err != nil {
				return err
			}
			export := evidence.Export{API: api, After: after, To: a.Stdout, Escape: console.IsTerminal(a.Stdout), SaveCheckpoint: saveTo}
			reached, err := export.Run(cmd.Context())
			if err == nil && reached == after {
				a.Notef("no records to export")
			}
			if err == nil && saveTo != "" {
				a.Notef("saved the checkpoint at seq %d to %s", reached, saveTo)
			}
			return err
		},
	}
	cmd.Flags().Int64Var(&after, "after", 0, "start after this `SEQ`")
	cmd.Flags().StringVar(&saveTo, "save-checkpoint", "", "end on the newest signed checkpoint, and write it to `FILE`")
	return cmd
}

// checkSaveTo requires that a file may be renamed over the path of --save-checkpoint.
func checkSaveTo(cmd *cobra.Command, path string) error {
	info, err := os.Lstat(path)
	stdout, _ := os.Stdout.Stat()
	isNew, isPlain := err != nil && path != "" && path != "-", err == nil && info.Mode().IsRegular() && !os.SameFile(info, stdout)
	if !cmd.Flag("save-checkpoint").Changed || isNew || isPlain {
		return nil
	}
	return console.Usagef(cmd, "--save-checkpoint needs the name of a plain file, other than stdout's")
}
