package mergegate

import "github.com/countersign/countersign/shared/record"

// A PullReport is the verdict on a pull request.
type PullReport struct {
	OK bool `json:"ok"`
	// Commits are oldest first.
	Commits []PullCommit `json:"commits"`
	// Problems are all that hold the pull request back, those of single commits included. Cured are those that no longer do.
	Problems []Problem `json:"problems"`
	Cured    []Problem `json:"cured,omitzero"`

	Org      string `json:"org_id"`
	Repo     string `json:"repo"`
	PRURL    string `json:"pr_url,omitzero"`
	Base     Base   `json:"base"`
	Head     string `json:"head"`
	HeadTree string `json:"head_tree"`
	// Patch is the digest of the diff from the merge base to Head.
	Patch string `json:"patch,omitzero"`
	// Passes are the runs of the guard that count.
	Passes    []Job    `json:"passes,omitzero"`
	Approvers []string `json:"approvers,omitzero"`
	// Notes say what a reader must not assume, and Unchecked what the verdict could not take into account.
	Notes     []string `json:"notes,omitzero"`
	Unchecked []string `json:"unchecked,omitzero"`
}

// A PullCommit is one commit of a pull request.
type PullCommit struct {
	ID      string `json:"commit"`
	Subject string `json:"subject"`
	// Origin is [record.OriginAgent] or one of its siblings.
	Origin string `json:"origin"`
	// Jobs are the ids of the jobs and turns whose work it holds, oldest first.
	Jobs     []string  `json:"jobs"`
	Problems []Problem `json:"problems"`
}

// A Problem is one reason to hold a pull request back. Its texts may hold other people's.
type Problem struct {
	// Code is [record.ProblemUntested] or one of its siblings.
	Code   string `json:"code"`
	Commit string `json:"commit,omitzero"`
	Job    string `json:"job_id,omitzero"`
	Detail string `json:"detail"`
	// Cure names the command or the approval that ends it, and CuredBy the approver or the flag that did.
	Cure    string `json:"cure,omitzero"`
	CuredBy string `json:"cured_by,omitzero"`
}

// Approvable reports whether an approval cures it.
func (p Problem) Approvable() bool { return p.Code != record.ProblemUntested }
