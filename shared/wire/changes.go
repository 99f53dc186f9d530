package wire

import "github.com/countersign/countersign/shared/changes"

// AnyException, as the filter "exception", selects the changes that have one.
const AnyException = "any"

// ChangeCounts are those totals of a report that can be kept by the hour.
type ChangeCounts struct {
	Changes        int `json:"changes"`
	Merges         int `json:"merges"`
	Pushes         int `json:"pushes"`
	Approved       int `json:"approved"`
	WithJobs       int `json:"with_jobs"`
	WithExceptions int `json:"with_exceptions"`
	// Exceptions counts changes by code.
	Exceptions map[string]int `json:"exceptions"`
}

// A ChangeDay has the counts of a UTC day, or of that part of it which lies in the period.
type ChangeDay struct {
	Day          string `json:"day"`
	ChangeCounts `json:",inline"`
}

// A ChangeSummary sums up a period's changes.
type ChangeSummary struct {
	Totals ChangeCounts `json:"totals"`
	// Days are those with a change, oldest first.
	Days []ChangeDay `json:"days"`
	// Gaps are oldest first. GapsCut is set if there may be more than one answer reads.
	Gaps    []changes.Gap `json:"gaps"`
	GapsCut bool          `json:"gaps_cut"`
}

// Changes answers GET /api/v1/changes.
type Changes struct {
	Coverage `json:",inline"`
	// Period has the query's ages and dates as times, so that later pages can ask for the same.
	Period changes.Query `json:"period"`
	// Summary comes with the first page.
	Summary *ChangeSummary `json:"summary,omitzero"`
	// Changes are newest first.
	Changes []changes.Change `json:"changes"`
	// Next is the cursor of the next page, if there may be one. LookedTo is then the time of the last change that was read.
	Next     string `json:"next,omitzero"`
	LookedTo string `json:"looked_to,omitzero"`
	// CSV is this page as `countersign report --format csv` writes it, if that was asked for. The first has the header and the gaps.
	CSV string `json:"csv,omitzero"`
}

// ChangeDetail answers GET /api/v1/changes/{seq}, beside "records": the sealed ones from which the change was judged.
type ChangeDetail struct {
	Coverage `json:",inline"`
	Change   changes.Change `json:"change"`
	// Omitted counts the records that the answer has no room for, or that the token may not read.
	Omitted int `json:"omitted"`
}
