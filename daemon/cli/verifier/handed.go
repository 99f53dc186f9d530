package verifier

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/trailfile"
	"github.com/countersign/countersign/shared/verify"
)

// The rules for files that are handed over beside a record.
const ruleTrail, ruleTask verify.Rule = "trail", "task"

// handed names the files that stayed on a host, and for which a job's record has digests.
type handed struct{ trail, task, salt string }

func (h *handed) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&h.trail, "trail", "", "check the job's tool calls in this `FILE` against its record, and print them")
	cmd.Flags().StringVar(&h.task, "task", "", "check the task or prompt in this `FILE` against the record's digest, and print it")
	cmd.Flags().StringVar(&h.salt, "salt", "", "the `FILE` with that digest's salt")
}

func (h handed) checkFlags(cmd *cobra.Command) error {
	for _, name := range []string{"trail", "task", "salt"} {
		// An unset shell variable must not switch the check off.
		if flag := cmd.Flag(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "-") {
			return console.Usagef(cmd, "--%s needs a file's name", name)
		}
	}
	if (h.task == "") != (h.salt == "") {
		return console.Usagef(cmd, "--task and --salt go together: task.txt and task.salt, from the job's folder on its host")
	}
	return nil
}

// opened is what those files hold, once they match.
type opened struct {
	Trail *trailfile.Trail `json:"trail,omitzero"`
	Task  *string          `json:"task,omitzero"`
}

func (h handed) check(c *console.Console, v *verify.Verdict) (o opened, err error) {
	if h == (handed{}) {
		return o, nil
	}
	if v.Job == nil {
		return o, errors.New("a trail or a task is checked against one job; give its bundle, which `countersign bundle JOB` writes")
	}
	if h.trail != "" {
		o.Trail, err = h.checkTrail(c, v.Job.Record)
	}
	if h.task != "" && err == nil {
		o.Task, err = h.checkTask(c, v.Job.Record)
	}
	return o, err
}

func (h handed) checkTrail(c *console.Console, r record.Record) (*trailfile.Trail, error) {
	text, err := readExactly(c, h.trail, trailfile.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("--trail: %w", err)
	}
	t, err := trailfile.Check(text, r)
	if err != nil {
		return nil, &verify.Failure{Rule: ruleTrail, Detail: fmt.Sprintf("%s: %v", h.trail, err)}
	}
	return &t, nil
}

func (h handed) checkTask(c *console.Console, r record.Record) (*string, error) {
	text, err := readExactly(c, h.task, record.MaxKeptTask)
	if err != nil {
		return nil, fmt.Errorf("--task: %w", err)
	}
	salt, err := readSalt(c, h.salt)
	if err != nil {
		return nil, fmt.Errorf("--salt: %w", err)
	}
	isSigned := func(text []byte) bool { return record.Is(r.Intent.Task, record.DigestOfTask(salt, string(text))) }
	switch {
	case isSigned(text):
		return new(strings.ToValidUTF8(string(text), "\uFFFD")), nil
	case !r.Intent.HasTaskDigest():
		return nil, &verify.Failure{Rule: ruleTask, Detail: "the record has no digest of its task; the receipt shows what it has"}
	}
	why := "it or the salt is another job's, or it was edited"
	if how := saved.Resaved(text, func(text []byte) bool { return isSigned(text) || isSigned(append(bytes.Clone(text), '\n')) }); how != "" {
		why = how
	}
	return nil, &verify.Failure{Rule: ruleTask, Detail: fmt.Sprintf("%s: it does NOT match the record's digest: %s", h.task, why)}
}

func readSalt(c *console.Console, path string) (string, error) {
	const digits = 64
	f, err := c.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := saved.ReadAll(f, 1<<10)
	salt := strings.TrimSpace(string(text))
	if err == nil && (len(salt) != digits || strings.Trim(salt, "0123456789abcdef") != "") {
		err = fmt.Errorf("%s should hold %d hexadecimal digits in lower case, as a job's task.salt does", path, digits)
	}
	return salt, err
}

// readExactly reads bytes that are under a hash.
func readExactly(c *console.Console, path string, limit int) ([]byte, error) {
	f, err := c.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(text) > limit {
		return nil, fmt.Errorf("%s is %w", path, saved.OverLimit(limit))
	}
	return text, err
}

func (o opened) text(r record.Record) (text string) {
	if o.Task != nil {
		text += "\n\n" + TaskText(r, *o.Task)
	}
	if o.Trail != nil {
		text += "\n\n" + TrailText(r, *o.Trail)
	}
	return text
}

// TaskText words a task or a prompt that matches its record's digest, safe for a terminal.
func TaskText(r record.Record, task string) string {
	noun := "task"
	if r.IsTurn() {
		noun = "prompt"
	}
	return fmt.Sprintf("The %s, which matches the record's digest:\n  | %s", noun, quoted(task, "  | "))
}

// TrailText words a trail that matches its record's digest, safe for a terminal.
func TrailText(r record.Record, t trailfile.Trail) string {
	var out strings.Builder
	fmt.Fprintf(&out, "The trail of %s, which matches the record's digest: %s, %d refused",
		escape.Line(r.JobID), escape.Count(int(t.Calls), "tool call"), t.Refused)
	for _, call := range t.Listed {
		fmt.Fprintf(&out, "\n  %s  %-11s  %s", call.At, call.Outcome, escape.Line(cmp.Or(call.Tool, record.Unknown)))
		if call.Subagent != "" {
			fmt.Fprintf(&out, " (subagent %s)", escape.Line(call.Subagent))
		}
		if call.Target != "" {
			fmt.Fprintf(&out, "\n      | %s", quoted(call.Target, "      | "))
		}
		if call.Refusal != "" {
			fmt.Fprintf(&out, "\n      ! %s", quoted(call.Refusal, "      ! "))
		}
	}
	if t.Unlisted > 0 {
		fmt.Fprintf(&out, "\nNot listed, since the trail was full: %s", escape.Count(int(t.Unlisted), "call"))
	}
	if t.Lost > 0 {
		fmt.Fprintf(&out, "\nCalls may be missing: the host lost %s of a call's start or end", escape.Count(int(t.Lost), "report"))
	}
	return out.String()
}

// quoted marks each further line of text, so that none reads as ours.
func quoted(text, mark string) string {
	return escape.Indented(strings.ReplaceAll(strings.TrimRight(text, "\n"), "\t", "    "), mark)
}
