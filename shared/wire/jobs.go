package wire

import "github.com/go-json-experiment/json/jsontext"

// Jobs answers GET /api/v1/jobs. The records are as they are stored, for the reader to verify.
type Jobs struct {
	// Records are the jobs, newest first.
	Records []jsontext.Value `json:"records"`
	// Merges are the merge links of those jobs. Each names its job.
	Merges []jsontext.Value `json:"merges"`
	// Verdicts holds the newest on the pull request that was sought, if there is one. The jobs that it names are selected too.
	Verdicts []jsontext.Value `json:"verdicts"`
	// UnrevokedHosts are those of the jobs' hosts that no revocation concerns, sealed or not. For any other, ask for a bundle.
	UnrevokedHosts []string `json:"unrevoked_hosts"`
	JobSearch
}

// A JobSearch says how far a search for jobs went.
type JobSearch struct {
	// Next is the value of "before" that goes on, or null at the end. A page may be short or empty and still have one.
	Next *int64 `json:"next"`
	// Searched counts the jobs that were looked at, and SearchedTo is when the oldest of them was sealed.
	Searched   int64  `json:"searched"`
	SearchedTo string `json:"searched_to,omitzero"`
	Coverage
}
