package cli

import (
	"bufio"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

func exportCommand(a *app) *cobra.Command {
	var after int64
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print the org's chain, one record a line",
		Long:    "Print the org's chain as it is stored, one record a line, without verifying it.\nIt needs KIWI_TOKEN.",
		Example: "  countersign export | countersign verify -",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if after < 0 {
				return usagef(cmd, "--after can't be negative")
			}
			api, err := connectAs("a read or admin")
			if err != nil {
				return err
			}
			out := bufio.NewWriterSize(a.stdout, 64<<10)
			write, written := a.recordWriter(out), 0
			for stored, err := range api.Records(cmd.Context(), after) {
				if err != nil && written > 0 {
					err = fmt.Errorf("%w\nThe export is incomplete; --after %d continues it", err, after+int64(written))
				}
				if err == nil {
					err = write(stored)
				}
				if err != nil {
					return errors.Join(err, out.Flush())
				}
				written++
			}
			if written == 0 {
				a.notef("no records to export")
			}
			return out.Flush()
		},
	}
	cmd.Flags().Int64Var(&after, "after", 0, "start after this `SEQ`")
	return cmd
}
