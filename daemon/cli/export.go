package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/proof"
)

func exportCommand(a *app) *cobra.Command {
	var (
		after  int64
		saveTo string
	)
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the org's chain, one record a line",
		Long:  "Print the org's chain as it is stored, one record a line, without verifying it.\nIt needs a read or admin token in KIWI_TOKEN.",
		Example: `  countersign export --save-checkpoint chain.checkpoint > chain.jsonl
  countersign verify chain.jsonl --checkpoint chain.checkpoint`,
		Args: console.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if after < 0 {
				return console.Usagef(cmd, "--after can't be negative")
			}
			if err := a.checkSaveTo(cmd, saveTo); err != nil {
				return err
			}
			api, err := connectAs("a read or admin")
			if err != nil {
				return err
			}
			if saveTo != "" {
				return a.exportToCheckpoint(cmd.Context(), api, after, saveTo)
			}
			_, err = a.export(cmd.Context(), api, after, math.MaxInt64)
			return err
		},
	}
	cmd.Flags().Int64Var(&after, "after", 0, "start after this `SEQ`")
	cmd.Flags().StringVar(&saveTo, "save-checkpoint", "", "end on the newest signed checkpoint, and write it to `FILE`")
	return cmd
}

// export prints the records after one seq up to another, and returns the seq that
// it reached. A file that it writes ends on a whole record, and is on disk.
func (a *app) export(ctx context.Context, api *client.Client, after, upTo int64) (reached int64, err error) {
	lines := &lineCounter{Writer: a.Stdout}
	out := bufio.NewWriterSize(lines, 64<<10)
	write := a.RecordWriter(out)
	if reached = after; reached < upTo {
		for stored, unread := range api.Records(ctx, after) {
			if err = unread; err == nil {
				err = write(stored)
			}
			if reached++; err != nil || reached == upTo {
				break
			}
		}
	}
	err = cmp.Or(err, out.Flush())
	if f, info := a.stdoutFile(); info != nil && info.Mode().IsRegular() {
		if lines.unended > 0 {
			err = errors.Join(err, f.Truncate(info.Size()-lines.unended))
		}
		if unsynced := f.Sync(); unsynced != nil { // some file systems report a full disk only now
			return after, cmp.Or(err, unsynced)
		}
	}
	switch reached = after + lines.ended; {
	case err != nil && reached > after:
		err = fmt.Errorf("%w\nThe export is incomplete; --after %d continues it", err, reached)
	case err == nil && reached == after:
		a.Notef("no records to export")
	}
	return reached, err
}

// A lineCounter counts the whole lines that were written, and the bytes after them.
type lineCounter struct {
	io.Writer
	ended, unended int64
}

func (c *lineCounter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	if last := bytes.LastIndexByte(p[:n], '\n'); last >= 0 {
		c.ended, c.unended = c.ended+int64(bytes.Count(p[:n], []byte{'\n'})), int64(-last-1)
	}
	c.unended += int64(n)
	return n, err
}

// exportToCheckpoint asks for the checkpoint first, so that a growing chain can't outrun it.
func (a *app) exportToCheckpoint(ctx context.Context, api *client.Client, after int64, path string) error {
	checkpoint, err := servedCheckpoint(ctx, api)
	if err != nil {
		return err
	}
	if after > checkpoint.Size {
		return console.Failed(fmt.Errorf("the chain ends at seq %d, before --after %d; if an earlier export reached that seq, "+
			"the chain was rolled back: keep that export and its checkpoint", checkpoint.Size, after))
	}
	reached, err := a.export(ctx, api, after, checkpoint.Size)
	if err != nil {
		return err
	}
	if reached < checkpoint.Size {
		return console.Failed(fmt.Errorf("the control plane's checkpoint covers %d records, but those it served end at %d; the checkpoint was not saved", checkpoint.Size, reached))
	}
	if err := durable.WriteFile(path, checkpoint.Note); err != nil {
		return fmt.Errorf("can't save the checkpoint: %w\nThe export is whole; --after %d tries again", err, reached)
	}
	a.Notef("saved the checkpoint at seq %d to %s", reached, path)
	return nil
}

// servedCheckpoint opens the newest checkpoint with the server's own keys. That
// gives its size; whether to trust it is for verify to say.
func servedCheckpoint(ctx context.Context, api *client.Client) (c proof.Checkpoint, err error) {
	who, err := api.Whoami(ctx)
	if err != nil {
		return c, err
	}
	note, err := api.Checkpoint(ctx)
	if err != nil {
		return c, err
	}
	keys, err := api.Keys(ctx)
	if err != nil {
		return c, err
	}
	if c, err = proof.Open(note, keys, who.OrgID); err != nil {
		return c, console.Failed(fmt.Errorf("the control plane's checkpoint can't be used: %w", err))
	}
	return c, nil
}

// checkSaveTo requires that a file may be renamed over the path of --save-checkpoint.
func (a *app) checkSaveTo(cmd *cobra.Command, path string) error {
	info, err := os.Lstat(path)
	_, stdout := a.stdoutFile()
	if !cmd.Flag("save-checkpoint").Changed || err != nil && path != "" && path != "-" || err == nil && info.Mode().IsRegular() && !os.SameFile(info, stdout) {
		return nil
	}
	return console.Usagef(cmd, "--save-checkpoint needs the name of a plain file, other than stdout's")
}

func (a *app) stdoutFile() (*os.File, os.FileInfo) {
	f, _ := a.Stdout.(*os.File)
	info, _ := f.Stat() // nil, with an error, for a nil file
	return f, info
}
