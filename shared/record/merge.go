package record

import "fmt"

// A Merge says that a pull request which delivered a job was merged, as a holder
// of the org's webhook secret reported it. It is a later link of the same chain.
type Merge struct {
	Header
	JobID              string `json:"job_id" is:"id"`
	OriginalRecordID   string `json:"original_record_id" is:"text"`
	OriginalRecordHash string `json:"original_record_hash" is:"digest"`

	PRURL   Text  `json:"pr_url" is:"url,max=name"`
	RepoID  Count `json:"repo_id"`
	BaseRef Text  `json:"base_ref" is:"text,max=name"`
	// ApprovedBy is who merged, as gh:<login>. Who approved is in Reviews.
	ApprovedBy  Text `json:"approved_by" is:"text,max=1027"`
	MergedAt    Text `json:"merged_at" is:"time"`
	MergeCommit Text `json:"merge_commit" is:"gitid"`
	// MergedHead is the pull request's last commit, and HeadMatches whether that
	// is the job's head_commit. Only true means that the job's own work was merged.
	MergedHead  Text       `json:"merged_head" is:"gitid"`
	HeadMatches Fact[bool] `json:"head_matches"`
	// Reviews are the approvals that stood when it was sealed; unknown if no review event came.
	Reviews Fact[[]Review] `json:"reviews" is:"items=100"`
}

// A Review is one approval.
type Review struct {
	By     Text `json:"by" is:"text,max=1027"`
	Commit Text `json:"commit" is:"gitid"`
	At     Text `json:"at" is:"time"`
}

// MergeID returns the record_id of the link between a job and a pull request.
func MergeID(jobID string, repoID, number int64) string {
	return fmt.Sprintf("mrg_%s_%d_%d", jobID, repoID, number)
}
