package changes

import (
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

const concealedReason = "the reason names a job that this token can't read"

// Conceal returns a change, which was judged from those jobs, for a reader who may not see the hidden ones.
// They count as jobs of unknown id and cost. Its exceptions stay, since without them it would pass for a sound change.
func Conceal(c Change, jobs map[string]*Job, hidden func(*Job) bool) Change {
	c.Jobs, c.Reasons = slices.Clone(c.Jobs), maps.Clone(c.Reasons)
	readable := maps.Clone(jobs)
	for id, job := range jobs {
		if !hidden(job) {
			continue
		}
		delete(readable, id)
		if at := slices.Index(c.Jobs, id); at >= 0 {
			c.Jobs[at] = record.Unknown
		}
		for code, reason := range c.Reasons {
			if strings.Contains(reason, "job "+id) {
				c.Reasons[code] = concealedReason
			}
		}
	}
	slices.Sort(c.Jobs)
	c.sumUp(readable)
	return c
}
