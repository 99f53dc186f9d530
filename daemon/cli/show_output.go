package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// showOutput prints the kept output of each step of a verified record, if it matches its digest.
func (a *app) showOutput(r record.Record) error {
	if !record.Is(r.Execution.ObservedBy, record.ObservedByRun) {
		return console.Failed(fmt.Errorf("another harness ran job %s, so no host kept its output; ask that harness", r.JobID))
	}
	h, err := state.Locate()
	if err != nil {
		return err
	}
	var problems error
	for _, worker := range r.Execution.Workers.Or(nil) {
		for _, step := range worker.Steps.Or(nil) {
			if err := a.showStep(outbox.JobDir(h, r.JobID), step); err != nil {
				problems = errors.Join(problems, fmt.Errorf("step %s %s: %w", step.Step, step.Phase, err))
			}
		}
	}
	if problems != nil {
		return console.Failed(fmt.Errorf("%w\nOutput is kept for 30 days, on the host that ran the job (%s)", problems, r.Execution.DaemonID))
	}
	return nil
}

func (a *app) showStep(folder string, step record.Step) error {
	kept, err := job.OpenOutput(folder, step)
	if err != nil {
		return err
	}
	defer func() { _ = kept.Close() }()
	if a.JSON {
		return a.Report(struct {
			record.Step `json:",inline"`
			Path        string `json:"path"`
		}{step, kept.Path}, "")
	}
	a.Notef("step %s %s %s: the output matches %s", step.Step, step.Phase, step.Outcome, step.DetailHash)
	if f, ok := a.Stdout.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return quoteLines(a.Stdout, kept)
	}
	_, err = io.Copy(a.Stdout, kept)
	return err
}

// quoteLines copies text harmlessly, and marks each line so that none reads as ours.
// A very long line is broken, so that memory stays constant.
func quoteLines(to io.Writer, from io.Reader) error {
	const longest = 16 << 10
	lines, out := bufio.NewScanner(from), bufio.NewWriter(to)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		if n == 0 && len(data) > longest {
			n = max(len(record.Clip(string(data), longest)), longest-utf8.UTFMax)
			line = data[:n]
		}
		return n, line, err
	})
	for lines.Scan() {
		_, _ = fmt.Fprintln(out, "|", escape.Line(strings.ReplaceAll(lines.Text(), "\t", "    "))) // Flush reports it
	}
	return errors.Join(lines.Err(), out.Flush())
}
