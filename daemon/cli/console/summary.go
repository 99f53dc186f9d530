package console

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/redact"
)

// maxSummary stays well under the 1 MiB past which GitHub drops a step's summary.
const maxSummary = 512 << 10

// Summarise adds to the summary of a GitHub Actions step, if there is one. The body is an
// indented code block, which no text within it can end.
func (c *Console) Summarise(heading, body string) {
	var lines []string
	for line := range strings.SplitSeq(body, "\n") {
		lines = append(lines, "    "+escape.Line(redact.String(line)))
	}
	c.SummariseMarkdown(heading, lines)
}

// SummariseMarkdown is [Console.Summarise] for lines of Markdown, in which other people's text is escaped already.
func (c *Console) SummariseMarkdown(heading string, lines []string) {
	path := strings.TrimSpace(os.Getenv("GITHUB_STEP_SUMMARY"))
	if path == "" {
		return
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n### Countersign\n\n**%s**\n\n", heading)
	for _, line := range lines {
		if b.Len() > maxSummary {
			b.WriteString("\nThe step's log has the rest.\n")
			break
		}
		fmt.Fprintln(&b, line)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = f.WriteString(b.String())
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		c.Notef("can't write the step summary: %v", err)
	}
}
