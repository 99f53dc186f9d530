package job

import (
	"cmp"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// Origin returns the source and submitter that a GitHub Actions run implies.
// Anywhere else they are empty: a login name doesn't say who asked for a job.
func Origin(getenv func(string) string) (source, submitter string) {
	if getenv("GITHUB_ACTIONS") != "true" {
		return "", ""
	}
	source = "github-actions"
	if repository, run := getenv("GITHUB_REPOSITORY"), getenv("GITHUB_RUN_ID"); repository != "" && run != "" {
		source = cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com") + "/" + repository + "/actions/runs/" + run
	}
	// On a re-run, GITHUB_ACTOR still names whoever started the first attempt.
	if login := cmp.Or(getenv("GITHUB_TRIGGERING_ACTOR"), getenv("GITHUB_ACTOR")); login != "" {
		submitter = "gh:" + login
	}
	return source, submitter
}

// escapeCommands keeps what an agent prints from being obeyed by GitHub's runner.
func (j *Job) escapeCommands(w io.Writer) io.Writer {
	if w == nil || proc.Getenv(j.env, "GITHUB_ACTIONS") != "true" {
		return w
	}
	return &commandEscaper{w: w}
}

// A commandEscaper breaks up "##[" anywhere, and "::" at the start of a line. It holds
// nothing back, and its escapes mean the same within JSON.
type commandEscaper struct {
	w            io.Writer
	hashes       int
	leadingColon bool // the last byte was a colon that began the line
	begun        bool // the line has more than what the runner could trim as white space
}

func (c *commandEscaper) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p))
	for _, b := range p {
		if b == '[' && c.hashes >= 2 || b == ':' && c.leadingColon {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
		c.hashes++
		if b != '#' {
			c.hashes = 0
		}
		c.leadingColon = b == ':' && !c.begun
		c.begun = b != '\n' && b != '\r' && (c.begun || b > ' ' && b < utf8.RuneSelf)
	}
	_, err := c.w.Write(out)
	return len(p), err
}
