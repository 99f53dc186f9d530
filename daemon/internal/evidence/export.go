package evidence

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

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/proof"
)

// An Export copies an org's chain as it is stored, one record a line, without verifying it.
type Export struct {
	API *client.Client
	// After is the seq after which it starts.
	After int64
	To    io.Writer
	// Escape makes records safe for a terminal.
	Escape bool
	// SaveCheckpoint, unless empty, is a file for the newest checkpoint, on which the export then ends.
	SaveCheckpoint string
}

// Run returns the last seq that it wrote. A file that it writes ends on a whole record, and is on disk.
func (e Export) Run(ctx context.Context) (reached int64, err error) {
	who, err := e.API.Whoami(ctx)
	if err != nil {
		return e.After, err
	}
	if len(who.Repos) > 0 {
		return e.After, needsWholeChain("an export", who)
	}
	if e.SaveCheckpoint == "" {
		return e.upTo(ctx, math.MaxInt64)
	}
	// The checkpoint comes first, so that a growing chain can't outrun it.
	checkpoint, err := e.servedCheckpoint(ctx, who.OrgID)
	if err != nil {
		return e.After, err
	}
	if e.After > checkpoint.Size {
		return e.After, client.WrongAnswerf("the chain ends at seq %d, before seq %d; if an earlier export reached that seq, "+
			"the chain was rolled back: keep that export and its checkpoint", checkpoint.Size, e.After)
	}
	reached, err = e.upTo(ctx, checkpoint.Size)
	if err != nil {
		return reached, err
	}
	if reached < checkpoint.Size {
		return reached, client.WrongAnswerf("the control plane's checkpoint covers %d records, but those it served end at %d; "+
			"the checkpoint was not saved", checkpoint.Size, reached)
	}
	if err := durable.WriteFile(e.SaveCheckpoint, checkpoint.Note); err != nil {
		return reached, &ExportError{fmt.Errorf("can't save the checkpoint: %w", err), reached, true}
	}
	return reached, nil
}

func (e Export) upTo(ctx context.Context, last int64) (reached int64, err error) {
	lines := &lineCounter{Writer: e.To}
	out := bufio.NewWriterSize(lines, 64<<10)
	err = e.copy(ctx, out, last-e.After)
	err = cmp.Or(err, out.Flush())
	file, _ := e.To.(*os.File)
	if info, _ := file.Stat(); info != nil && info.Mode().IsRegular() {
		if lines.unended > 0 {
			err = errors.Join(err, file.Truncate(info.Size()-lines.unended))
		}
		if unsynced := file.Sync(); unsynced != nil { // some file systems report a full disk only now
			return e.After, cmp.Or(err, unsynced)
		}
	}
	reached = e.After + lines.ended
	if err != nil && reached > e.After {
		return reached, &ExportError{err, reached, false}
	}
	return reached, err
}

// copy writes at most n records.
func (e Export) copy(ctx context.Context, out io.Writer, n int64) error {
	if n == 0 {
		return nil
	}
	for stored, err := range e.API.Records(ctx, e.After) {
		if err != nil {
			return err
		}
		if e.Escape {
			stored = escape.JSON(stored)
		}
		_, err = fmt.Fprintf(out, "%s\n", stored)
		n--
		if err != nil || n == 0 {
			return err
		}
	}
	return nil
}

// A lineCounter counts the whole lines that were written, and the bytes after them.
type lineCounter struct {
	io.Writer
	ended, unended int64
}

func (c *lineCounter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	if last := bytes.LastIndexByte(p[:n], '\n'); last >= 0 {
		c.ended += int64(bytes.Count(p[:n], []byte{'\n'}))
		c.unended = int64(-last - 1)
	}
	c.unended += int64(n)
	return n, err
}

// servedCheckpoint opens the newest checkpoint with the server's own keys. That
// gives its size; whether to trust it is for the verifier to say.
func (e Export) servedCheckpoint(ctx context.Context, org string) (c proof.Checkpoint, err error) {
	note, err := e.API.Checkpoint(ctx)
	if err != nil {
		return c, err
	}
	keys, err := e.API.Keys(ctx)
	if err != nil {
		return c, err
	}
	c, err = proof.Open(note, keys, org)
	if err != nil {
		return c, client.WrongAnswerf("the control plane's checkpoint can't be used: %v", err)
	}
	return c, nil
}
