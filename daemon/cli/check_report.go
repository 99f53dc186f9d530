package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
)

// A checkReport is a report with its text.
type checkReport struct{ *mergegate.Report }

// headline holds nobody else's text.
func (r *checkReport) headline() string {
	word := "Not attested"
	if r.OK {
		word = "Attested"
	}
	if r.Range == "" {
		return fmt.Sprintf("%s: commit %.12s, tree %.12s", word, r.Commits[0].ID, r.Commits[0].Tree)
	}
	return fmt.Sprintf("%s: of %s, %d attested, %d changed after the job, %d unsatisfied, %d without a record",
		word, escape.Count(len(r.Commits), "commit"),
		r.Having(mergegate.Attested), r.Having(mergegate.Changed), r.Having(mergegate.Unsatisfied), r.Having(mergegate.NoRecord))
}

func (r *checkReport) String() string {
	var lines []string
	say := func(format string, args ...any) { lines = append(lines, escape.Line(fmt.Sprintf(format, args...))) }
	if r.Range == "" {
		say("%s", r.headline())
	}
	for _, v := range r.Commits {
		switch {
		case r.Range != "":
			say("%.12s %-11s %s", v.ID, v.Status, v.Subject)
		case v.Status == mergegate.NoRecord:
			say("  no record covers this tree")
		}
		if job := v.Job; job != nil {
			say("  by %s: job %s, seq %d%s", v.By, job.ID, job.Seq, strings.TrimRight(", "+job.PRURL, ", "))
			for _, note := range job.Notes {
				say("    %s", note)
			}
		}
		for _, job := range v.Nearest {
			say("  job %s fails:", job.ID)
			for _, unmet := range job.Unmet {
				say("    %s: %s", unmet.Condition, unmet.Detail)
			}
		}
		for _, seen := range v.Records {
			if r.isNews(v, seen) {
				say("  also job %s, seq %d%s: %s", seen.ID, seen.Seq, strings.TrimRight(", "+seen.Standing, ", "), seen.Detail)
			}
			if seen.InDoubt {
				say("  job %s is in doubt, so it may be false; it still stands, since revoking a host clears nothing", seen.ID)
			}
		}
	}
	if r.Range != "" {
		say("%s", r.headline())
	}
	for _, host := range r.attestingHosts() {
		say("Host %s: owner %s, fleet %s, enrolled %s", host.ID, host.Owner, host.Fleet, host.Enrolled)
	}
	hosts := "the control plane vouches for the hosts"
	if r.HostsPinned {
		hosts = "hosts pinned"
	}
	for _, what := range r.Unchecked {
		say("Not checked: %s", what)
	}
	base := "no base (see --base)"
	if r.Base.Commit != "" {
		base = fmt.Sprintf("base %s at %.12s", r.Base.Ref, r.Base.Commit)
	}
	say("Org %s, repository %s; %s; %s", r.Org, cmp.Or(r.Repo, "with no name"), base, hosts)
	return strings.Join(lines, "\n")
}

// attestingHosts returns each host whose job attests a commit once, if its enrolment is known.
func (r *checkReport) attestingHosts() (hosts []mergegate.Host) {
	for _, v := range r.Commits {
		if v.Job != nil && v.Job.Host.Enrolled != "" && !slices.Contains(hosts, *v.Job.Host) {
			hosts = append(hosts, *v.Job.Host)
		}
	}
	return hosts
}

// isNews reports whether a record needs a line of its own. A range has room only for the contrary ones.
func (r *checkReport) isNews(v mergegate.Verdict, seen mergegate.Seen) bool {
	if slices.ContainsFunc(v.Nearest, func(j mergegate.Job) bool { return j.ID == seen.ID }) {
		return false
	}
	return seen.Standing != "" || r.Range == "" && (v.Job == nil || v.Job.ID != seen.ID)
}
