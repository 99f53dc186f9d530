// Package changes says what reached a repository's default branch, and which of it broke the rules.
//
// [Judge] decides one change from its own records. A [Fold] takes a chain, gathers the records of each
// change in a period, and makes a [Report]. Both believe what they are given, so the caller verifies it first.
package changes

import (
	"math"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// Values of a change's "kind".
const (
	KindMerge = "merge"
	KindPush  = "push"
)

// The codes of exceptions.
const (
	DirectPush       = "direct-push"
	ForcedPush       = "forced-push"
	NoApproval       = "no-approval"
	UnprovenApproval = "unproven-approval" // only merge links tell of it, and they name no author or association
	AgainstGate      = "against-gate"
	LoosenedGate     = "loosened-gate"
	NoGate           = "no-gate"
	SuiteChanged     = "suite-changed"
	HostInDoubt      = "host-in-doubt"
	UnseenWork       = "unseen-work"
	MissingJob       = "missing-job"
)

// Codes lists the exceptions. A view stores their places in it, so a new one goes last.
var Codes = []string{
	DirectPush, ForcedPush, NoApproval, UnprovenApproval, AgainstGate, LoosenedGate, NoGate, SuiteChanged, HostInDoubt, UnseenWork, MissingJob,
}

// A Change is the merge of a pull request, or a push that no merge explains.
type Change struct {
	Kind string `json:"kind"`
	// Seq is that of the record which reported it.
	Seq    int64       `json:"seq"`
	At     time.Time   `json:"at"`
	Repo   record.Text `json:"repo"`
	Branch record.Text `json:"branch"`
	// Commit is where it left the branch. Head is a pull request's last commit, and Before is where a push found the branch.
	Commit record.Text `json:"commit"`
	Head   record.Text `json:"head,omitzero"`
	Before record.Text `json:"before,omitzero"`
	PRURL  record.Text `json:"pr_url"`
	Author record.Text `json:"author"`
	// MergedBy merged or pushed.
	MergedBy record.Text `json:"merged_by"`
	// Approvers are the independent ones. Objectors had asked for changes, and not withdrawn that.
	Approvers []string `json:"approvers"`
	Objectors []string `json:"objectors"`
	Verdict   *Outcome `json:"verdict"`
	Jobs      []string `json:"jobs"`
	Agents    []string `json:"agents"`
	Models    []string `json:"models"`
	Cost      `json:",inline"`
	// Exceptions are codes, and Reasons has a sentence for each, which may hold other people's text.
	Exceptions []string          `json:"exceptions"`
	Reasons    map[string]string `json:"reasons"`
	// Shortened is set in a listing that had no room for all of its lists. A report never sets it.
	Shortened bool `json:"shortened,omitzero"`
}

// An Outcome is the verdict that stood when a pull request was merged.
type Outcome struct {
	OK    bool        `json:"ok"`
	Seq   int64       `json:"seq"`
	Fleet record.Text `json:"fleet"`
	Flags []string    `json:"flags"`
}

// A Cost is that of some jobs, in US dollars.
type Cost struct {
	// USD is known only if there are jobs, and all of their costs are.
	USD record.Fact[float64] `json:"cost_usd"`
	// AtLeast sums the costs that are known, if any is, and Unpriced counts the jobs with one that isn't.
	AtLeast  record.Fact[float64] `json:"cost_at_least_usd"`
	Unpriced int                  `json:"jobs_of_unknown_cost"`
}

// add counts a job, which is nil if its record is missing.
func (c *Cost) add(job *Job) {
	if job == nil || job.Unpriced {
		c.Unpriced++
	}
	if job != nil && job.USD.IsKnown() {
		const nano = 1e9 // so that 0.1 and 0.2 make 0.3
		sum := c.AtLeast.Or(0) + job.USD.Or(0)
		if sum < nano {
			sum = math.Round(sum*nano) / nano
		}
		c.AtLeast = record.Known(min(sum, maxUSD))
	}
	c.USD = record.Fact[float64]{}
	if c.Unpriced == 0 {
		c.USD = c.AtLeast
	}
}

// except adds an exception, unless the change has that one.
func (c *Change) except(code, reason string) {
	if c.Reasons[code] != "" {
		return
	}
	if c.Reasons == nil {
		c.Reasons = map[string]string{}
	}
	c.Exceptions, c.Reasons[code] = append(c.Exceptions, code), reason
}

// TimeOf returns when something happened, or else when its record was sealed.
func TimeOf(at record.Text, h record.Header) time.Time {
	t, err := time.Parse(time.RFC3339, at.Or(h.SealedAt))
	if err != nil {
		t, _ = time.Parse(time.RFC3339, h.SealedAt) // verification has refused any other form
	}
	return t.UTC()
}
