package wire

import (
	"time"

	"github.com/countersign/countersign/shared/record"
)

// Limits of an [Overview].
const (
	MaxOverviewDays   = 1830
	MaxOverviewNames  = 50 // in a breakdown
	MaxOverviewEvents = 20 // in a list
)

// An Overview answers GET /api/v1/overview. No signature covers it.
type Overview struct {
	Coverage `json:",inline"`
	// Since and Until are the period's first and last day, in UTC.
	Since string `json:"since"`
	Until string `json:"until"`

	Jobs JobTotals `json:"jobs"`
	// Days has each day of the period, oldest first.
	Days   []DayTotals `json:"days"`
	Models Breakdown   `json:"models"`
	Repos  Breakdown   `json:"repos"`
	Owners Breakdown   `json:"owners"`

	Changes     OverviewChanges `json:"changes"`
	FailedGates Events          `json:"failed_gates"`
	Revocations Events          `json:"revocations"`

	// These are as things stand now, whatever the period.
	FailingHosts CappedCount `json:"failing_hosts"`
	Backlog      Backlog     `json:"backlog"`
}

// Spend counts jobs and sums what is known of their cost.
type Spend struct {
	Jobs int `json:"jobs"`
	// USD sums the costs that are known, if any is, and Unpriced counts the jobs with one that isn't.
	USD      record.Fact[float64] `json:"cost_at_least_usd"`
	Unpriced int                  `json:"jobs_of_unknown_cost"`
}

// JobTotals add how many of the jobs each `outcome` filter that needs attention selects.
type JobTotals struct {
	Spend        `json:",inline"`
	Failed       int `json:"failed"`
	SuiteChanged int `json:"suite_changed"`
	Refused      int `json:"refused"`
}

// DayTotals are of the jobs that were sealed on one day.
type DayTotals struct {
	Day       string `json:"day"`
	JobTotals `json:",inline"`
}

// A Breakdown divides a period's jobs by model, repository or owner.
type Breakdown struct {
	// Top has the dearest names first.
	Top []NamedSpend `json:"top"`
	// Other is of the names that Top leaves out, and Unknown of the jobs that give none.
	// A job counts once for each of its models, also within Other.
	Other   Spend `json:"other"`
	Unknown Spend `json:"unknown"`
	// Partial is set if a day or month had too many names to keep, so that Other may hold some jobs of those in Top.
	Partial bool `json:"partial"`
}

// A NamedSpend is that of one model, repository or owner.
type NamedSpend struct {
	Name  string `json:"name"`
	Spend `json:",inline"`
}

// OverviewChanges count what reached default branches, as GET /api/v1/changes does.
type OverviewChanges struct {
	ChangeCounts `json:",inline"`
	Gaps         CappedCount `json:"gaps"`
}

// Events are a period's records of one kind: how many there are, and a page of them, newest first.
type Events struct {
	Count int     `json:"count"`
	Items []Event `json:"items"`
	// Next, as the parameter `before`, gives the page after this one.
	Next string `json:"next,omitzero"`
}

// An Event is a verdict that was not ok, or a revocation that puts records in doubt.
type Event struct {
	Seq      int64     `json:"seq"`
	SealedAt time.Time `json:"sealed_at"`
	// Subject is the verdict's pull request, or else its head, or what was revoked.
	Subject string `json:"subject"`
	// Host signed the verdict, or was revoked.
	Host string `json:"host,omitzero"`
	// Problems are the codes of those that nothing cured.
	Problems []string `json:"problems,omitempty"`
}

// A CappedCount is exact unless More is set.
type CappedCount struct {
	Count int  `json:"count"`
	More  bool `json:"more"`
}

// A Backlog is what an org's chain has accepted and not sealed.
type Backlog struct {
	// OldestPendingSeconds is how long the oldest record has waited, or 0 if none does.
	OldestPendingSeconds int64 `json:"oldest_pending_seconds"`
	// SetAside has the ids of records that could not be sealed, and MoreSetAside says that the list was cut.
	SetAside     []string `json:"set_aside"`
	MoreSetAside bool     `json:"more_set_aside"`
}
