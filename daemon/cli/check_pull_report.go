package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// A pullResult is the verdict on a pull request, and what became of its record.
type pullResult struct {
	*mergegate.PullReport `json:",inline"`
	Verdict               *host.SealedVerdict `json:"verdict,omitzero"`

	reportOnly bool
	unsealed   error
}

// headline holds nobody else's text.
func (r pullResult) headline() string {
	commits, problems := escape.Count(len(r.Commits), "commit"), escape.Count(len(r.Problems), "problem")
	switch {
	case r.OK:
		return fmt.Sprintf("Passed: %s up to %.12s", commits, r.Head)
	case r.reportOnly:
		return fmt.Sprintf("Would be blocked: %s in %s up to %.12s", problems, commits, r.Head)
	}
	return fmt.Sprintf("Blocked: %s in %s up to %.12s", problems, commits, r.Head)
}

// rows are the cells of the table of commits.
func (r pullResult) rows() (rows [][]string) {
	const fewJobs, subjectBytes = 3, 60
	for _, c := range r.Commits {
		jobs := c.Jobs
		if len(jobs) > fewJobs {
			jobs = append(slices.Clone(jobs[:fewJobs-1]), fmt.Sprintf("and %d more", len(jobs)-fewJobs+1))
		}
		var codes []string
		for _, p := range c.Problems {
			if !slices.Contains(codes, p.Code) {
				codes = append(codes, p.Code)
			}
		}
		subject := record.Shorten(c.Subject, subjectBytes)
		rows = append(rows, []string{fmt.Sprintf("%.12s", c.ID), c.Origin, listOrDash(jobs), listOrDash(codes), subject})
	}
	return rows
}

func listOrDash(items []string) string { return cmp.Or(strings.Join(items, ", "), "-") }

// A remark is a line below the table, with the lines that belong to it. None is escaped yet.
type remark struct {
	text  string
	under []string
}

func (r pullResult) remarks() (list []remark) {
	say := func(under []string, format string, args ...any) {
		list = append(list, remark{fmt.Sprintf(format, args...), under})
	}
	where := func(p mergegate.Problem) string {
		if p.Commit == "" {
			return p.Code
		}
		return fmt.Sprintf("%s, commit %.12s", p.Code, p.Commit)
	}
	for _, p := range r.Problems {
		say([]string{"Cure: " + p.Cure}, "Problem (%s): %s", where(p), p.Detail)
	}
	for _, p := range r.Cured {
		say(nil, "Cured by %s (%s): %s", p.CuredBy, where(p), p.Detail)
	}
	for _, pass := range r.Passes {
		var on string
		if h := pass.Host; h != nil {
			on = fmt.Sprintf(", on host %s (owner %s, fleet %s)", h.ID, h.Owner, h.Fleet)
		}
		say(pass.Notes, "Tested by job %s, seq %d%s", pass.ID, pass.Seq, on)
	}
	if len(r.Approvers) > 0 {
		say(nil, "Approved by %s", strings.Join(r.Approvers, ", "))
	}
	for _, note := range r.Notes {
		say(nil, "Note: %s", note)
	}
	for _, what := range r.Unchecked {
		say(nil, "Not checked: %s", what)
	}
	switch v := r.Verdict; {
	case v == nil:
	case v.State == outbox.Sealed:
		say(nil, "The verdict is sealed at seq %d", v.Seq)
	case v.State == outbox.Accepted:
		say(nil, "The verdict is delivered, and the control plane will seal it")
	default:
		say(nil, "The verdict is NOT sealed yet: it is in this host's spool")
	}
	say(nil, "Org %s, repository %s; base %s at %.12s", r.Org, cmp.Or(r.Repo, "with no name"), r.Base.Ref, r.Base.Commit)
	return list
}

func (r pullResult) String() string {
	commits := newTable("COMMIT ORIGIN JOBS PROBLEMS SUBJECT")
	for _, row := range r.rows() {
		commits.add(row...)
	}
	lines := []string{commits.String(), ""}
	for _, remark := range r.remarks() {
		lines = append(lines, escape.Line(remark.text))
		for _, line := range remark.under {
			lines = append(lines, "  "+escape.Line(line))
		}
	}
	return strings.Join(append(lines, r.headline()), "\n")
}

// markdown puts the table last, since a summary that is too long loses its end.
func (r pullResult) markdown() (lines []string) {
	text := func(s string) string { return escape.Markdown(redact.String(s)) }
	if r.unsealed != nil {
		lines = append(lines, "- The step failed: "+text(r.unsealed.Error()))
	}
	for _, remark := range r.remarks() {
		lines = append(lines, "- "+text(remark.text))
		for _, line := range remark.under {
			lines = append(lines, "  - "+text(line))
		}
	}
	lines = append(lines, "", "| Commit | Origin | Jobs | Problems | Subject |", "|---|---|---|---|---|")
	for _, row := range r.rows() {
		for i, cell := range row {
			row[i] = text(cell)
		}
		lines = append(lines, "| "+strings.Join(row, " | ")+" |")
	}
	return lines
}
