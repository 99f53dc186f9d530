package changes

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/record"
)

var columns = strings.Fields(`kind at repo branch commit before pr_url author merged_by approvers objectors verdict
	jobs agents models cost_usd cost_at_least_usd exceptions reasons seq`)

// WriteCSV writes a header, and a row for each gap and each change.
func (r *Report) WriteCSV(w io.Writer) error { return WriteCSV(w, true, r.Gaps, r.Changes()) }

// WriteCSV writes some of a report's rows.
func WriteCSV(w io.Writer, header bool, gaps []Gap, changes iter.Seq2[*Change, error]) error {
	out := csv.NewWriter(w)
	out.UseCRLF = true
	write := func(cells map[string]string) {
		line := make([]string, len(columns))
		for i, name := range columns {
			line[i] = cells[name]
		}
		_ = out.Write(line) // Error reports it
	}
	if header {
		_ = out.Write(columns)
	}
	for _, g := range gaps {
		write(map[string]string{
			"kind": "gap", "at": stamp(g.Until), "repo": cell(g.Repo.String()), "commit": cell(g.To.String()), "before": cell(g.From.String()),
			"exceptions": "gap", "reasons": cell(g.String()),
		})
	}
	for c, err := range changes {
		if err != nil {
			return err
		}
		reasons := make([]string, len(c.Exceptions))
		for i, code := range c.Exceptions {
			reasons[i] = c.Reasons[code]
		}
		write(map[string]string{
			"kind": c.Kind, "at": stamp(c.At), "repo": cell(c.Repo.String()), "branch": cell(c.Branch.String()),
			"commit": cell(c.Commit.String()), "before": cell(c.Before.Or("")), "pr_url": cell(c.PRURL.Or("")),
			"author": cell(c.Author.String()), "merged_by": cell(c.MergedBy.String()),
			"approvers": cell(c.Approvers...), "objectors": cell(c.Objectors...), "verdict": c.Verdict.word(),
			"jobs": cell(c.Jobs...), "agents": cell(c.Agents...), "models": cell(c.Models...),
			"cost_usd": decimal(c.USD), "cost_at_least_usd": decimal(c.AtLeast),
			"exceptions": cell(c.Exceptions...), "reasons": cell(reasons...), "seq": strconv.FormatInt(c.Seq, 10),
		})
	}
	out.Flush()
	return out.Error()
}

var (
	// formula matches where one could start: at the head of a cell, or after a semicolon, at which some spreadsheets split.
	formula = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@－＝＋＠])`)
	// figure matches what a spreadsheet would turn into a number, a date or a truth value.
	figure = regexp.MustCompile(`(?i)^ *([\d$(.][\d.,:/%$() -]*(e[-+]?\d+)?|true|false) *$`)
)

// cell joins texts so that a spreadsheet shows them as text: an apostrophe goes before whatever it would work out.
func cell(texts ...string) string {
	text := visible(strings.Join(texts, " | "))
	if figure.MatchString(text) {
		return "'" + text
	}
	if !strings.ContainsAny(text, "-=+@－＝＋＠") {
		return text
	}
	return formula.ReplaceAllString(text, "$1'$2")
}

func decimal(usd record.Fact[float64]) string {
	if !usd.IsKnown() {
		return record.Unknown
	}
	return strconv.FormatFloat(usd.Or(0), 'f', -1, 64)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
