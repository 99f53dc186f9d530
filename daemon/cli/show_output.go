package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
)

func (a *app) showStep(step record.Step, path string, kept io.Reader) error {
	if a.JSON {
		return a.Report(struct {
			record.Step `json:",inline"`
			Path        string `json:"path"`
		}{step, path}, "")
	}
	a.Notef("step %s %s %s: the output matches %s", step.Step, step.Phase, step.Outcome, step.DetailHash)
	if console.IsTerminal(a.Stdout) {
		return quoteLines(a.Stdout, kept)
	}
	_, err := io.Copy(a.Stdout, kept)
	return err
}

// quoteLines escapes text, and marks each line so that none reads as ours.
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
