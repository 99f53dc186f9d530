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

// screen keeps what an agent prints from being obeyed by GitHub's runner.
func (j *Job) screen(w io.Writer) io.Writer {
	if w == nil || proc.Getenv(j.env, "GITHUB_ACTIONS") != "true" {
		return w
	}
	return &commandless{w: w}
}

// A commandless breaks up "##[" anywhere, and "::" at the start of a line. It holds
// nothing back, and its escapes mean the same within JSON.
type commandless struct {
	w              io.Writer
	hashes, colons int
	begun          bool // the line has more than what the runner could trim as white space
}

func (c *commandless) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p))
	for _, b := range p {
		if b == '[' && c.hashes >= 2 || b == ':' && c.colons == 1 {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
		hashes := c.hashes + 1
		if c.hashes, c.colons = 0, 0; b == '#' {
			c.hashes = hashes
		} else if b == ':' && !c.begun {
			c.colons = 1
		}
		c.begun = b != '\n' && b != '\r' && (c.begun || b > ' ' && b < utf8.RuneSelf)
	}
	_, err := c.w.Write(out)
	return len(p), err
}
