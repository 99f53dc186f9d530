package mergegate

import (
	"context"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// An approvalQuery is a pull request, as far as its approvals depend on it.
type approvalQuery struct {
	// Base is the id of the range's start, and Commits are all of Base..Head.
	Base    string
	Head    git.Commit
	Commits []git.Commit
	// Patch is the digest of the diff from the merge base to Head.
	Patch string
	// PRURL is "" if it isn't known.
	PRURL string
	// Earlier are the repository's earlier names. A fork's is not one, since its members are other people.
	Earlier []string
	// Jobs did the work.
	Jobs []*record.Record
}

// approved is what a pull request's reviews come to. People are written gh:<login>.
type approved struct {
	// By approved this work independently, and Objections still ask for changes.
	By, Objections []string
	// Uncounted has a sentence for each approval that doesn't count, which says why.
	Uncounted []string
	Notes     []string
}

func (g Gate) approvals(context.Context, approvalQuery) (approved, error) {
	return approved{Notes: []string{"reviews are not read yet"}}, nil
}
