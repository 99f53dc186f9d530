package changes

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// WriteText writes the report for a person: the totals, the gaps, the changes with exceptions, and then the others.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	line := func(format string, args ...any) { fmt.Fprintln(out, visible(fmt.Sprintf(format, args...))) }
	r.summarise(line)
	section := ""
	enter := func(name string) {
		if name != section {
			fmt.Fprintf(out, "\n%s\n", name)
		}
		section = name
	}
	for _, g := range r.Gaps {
		enter("Gaps")
		line("  %s: %s", g.Repo, g)
	}
	for c, err := range r.Changes() {
		if err != nil {
			return err
		}
		if len(c.Exceptions) > 0 {
			enter("Exceptions")
		} else {
			enter("Changes with no exception")
		}
		c.describe(line)
	}
	return out.Flush()
}

func (r *Report) summarise(line func(string, ...any)) {
	until := "the chain's end"
	if !r.Query.Until.IsZero() {
		until = stamp(r.Query.Until)
	}
	t, s := r.Totals, r.Source
	line("Changes to %s, from %s to %s", cmp.Or(r.Query.Repo, "the repositories of "+s.Org), stamp(r.Query.Since), until)
	line("  changes     %d: %s and %s; %d with an independent approval", t.Changes,
		counted(t.Merges, "merge", "merges"), counted(t.Pushes, "push", "pushes"), t.Approved)
	var codes []string
	for _, code := range slices.Sorted(maps.Keys(t.Exceptions)) {
		codes = append(codes, fmt.Sprintf("%d %s", t.Exceptions[code], code))
	}
	if len(codes) == 0 {
		line("  exceptions  none")
	} else {
		line("  exceptions  in %s: %s", counted(t.WithExceptions, "change", "changes"), strings.Join(codes, ", "))
	}
	line("  gaps        %d", t.Gaps)
	if t.Jobs > 0 {
		line("  agent work  %s in %s, %s", counted(t.Jobs, "job", "jobs"), counted(t.WithJobs, "change", "changes"), t.words())
	}
	checked := "signatures and links"
	if !s.Signed {
		checked = "links only, since the chain's end is UNSIGNED"
	} else if s.Included {
		checked = "signatures, links and the checkpoint"
	}
	line("  verified    seq %d to %d of org %s: %s", s.FirstSeq, s.LastSeq, s.Org, checked)
	line("  keys        %s", s.Keys)
	for _, note := range r.Notes {
		line("  note        %s", note)
	}
}

func (c *Change) describe(line func(string, ...any)) {
	if c.Kind == KindPush {
		line("  %s  %s  push to %s of %s, by %s", stamp(c.At), short(c.Commit), c.Branch, c.Repo, c.MergedBy)
	} else {
		line("  %s  %s  %s", stamp(c.At), short(c.Commit), c.PRURL)
		line("      author %s, merged by %s, approved by %s; gate: %s", c.Author, c.MergedBy, listOr(c.Approvers, "nobody"), c.Verdict.word())
	}
	if len(c.Objectors) > 0 {
		line("      changes were still requested by %s", strings.Join(c.Objectors, ", "))
	}
	if len(c.Jobs) > 0 {
		line("      %s by %s (%s), %s", counted(len(c.Jobs), "job", "jobs"),
			listOr(c.Agents, "an unknown agent"), listOr(c.Models, "model unknown"), c.words())
	}
	for _, code := range c.Exceptions {
		line("      ! %s: %s", code, c.Reasons[code])
	}
}

func (o *Outcome) word() string {
	switch {
	case o == nil:
		return "none"
	case o.OK:
		return "pass"
	}
	return "fail"
}

func (c Cost) words() string {
	usd, known := c.AtLeast.Get()
	amount := fmt.Sprintf("$%.2f", usd)
	if 0 < usd && usd < 0.01 {
		amount = "$" + decimal(c.AtLeast)
	}
	switch {
	case !known:
		return "cost unknown"
	case c.Unpriced > 0:
		return fmt.Sprintf("at least %s (unknown for %s)", amount, counted(c.Unpriced, "job", "jobs"))
	}
	return amount
}

// String says what is missing.
func (g Gap) String() string {
	if g.Queued {
		return fmt.Sprintf("a merge queue put the merge of %s on %s, and no recorded merge or push ends there", stamp(g.Until), short(g.To))
	}
	text := fmt.Sprintf("no recorded push took the branch from %s to %s, between %s and %s",
		short(g.From), short(g.To), stamp(g.Since), stamp(g.Until))
	if g.Merges > 0 {
		text += fmt.Sprintf(", though %s recorded", counted(g.Merges, "merge was", "merges were"))
	}
	return text
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
