package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/host"
)

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this host and repository, and say what to mend",
		Long: `Make the checks that a job in this folder would, and say how to mend each problem.
It starts no job and calls only the control plane, so it can't tell whether a login is still
good. It tries the guard's programs with --version, and assumes run's default flags.

It exits 1 if something would stop a job.
--json prints {ok, checks: [{check, status, detail, fix}]}, where status is ok, warn or fail.`,
		Args: console.Takes(),
		RunE: a.onHost(func(cmd *cobra.Command, _ []string) error {
			ctx, stop := host.Interruptible(cmd.Context())
			defer stop()
			findings, err := a.host.Doctor(ctx)
			if err != nil {
				return err
			}
			report := doctorReport{OK: true}
			for _, f := range findings {
				report.OK = report.OK && !f.Stops
				report.Checks = append(report.Checks, wordFinding(f))
			}
			if err := a.Report(report, report.text()); err != nil || report.OK {
				return err
			}
			return errFailed
		}),
	}
}

type doctorReport struct {
	OK     bool          `json:"ok"`
	Checks []doctorCheck `json:"checks"`
}

type doctorCheck struct {
	Check  string `json:"check"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitzero"`
}

// wordFinding parts a problem from its remedy, which is its hint, or else its last line, or else what follows its semicolon.
func wordFinding(f host.Finding) doctorCheck {
	if f.Problem == nil {
		return doctorCheck{Check: f.Check, Status: "ok", Detail: strings.ToValidUTF8(f.Found, "\uFFFD")}
	}
	c := doctorCheck{Check: f.Check, Status: "warn"}
	if f.Stops {
		c.Status = "fail"
	}
	_, hint := explain(f.Problem)
	text := strings.ToValidUTF8(strings.TrimSpace(f.Problem.Error()+"\n"+strings.ReplaceAll(hint, "\n", ". ")), "\uFFFD")
	if end := strings.LastIndex(text, "\n"); end >= 0 {
		c.Detail, c.Fix = text[:end], text[end+1:]
	} else {
		c.Detail, c.Fix, _ = strings.Cut(text, "; ")
	}
	return c
}

func (r doctorReport) text() string {
	var text strings.Builder
	for _, c := range r.Checks {
		head := fmt.Sprintf("%-4s  %-13s  ", c.Status, c.Check)
		indent := strings.Repeat(" ", len(head))
		for line := range strings.SplitSeq(c.Detail, "\n") {
			text.WriteString(head + escape.Line(line) + "\n")
			head = indent
		}
		if c.Fix != "" {
			text.WriteString(indent + "fix: " + escape.Line(c.Fix) + "\n")
		}
	}
	if r.OK {
		return text.String() + "Nothing stands in a job's way."
	}
	return text.String() + "A job would stop here; mend what is marked fail."
}
