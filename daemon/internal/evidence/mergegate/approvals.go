package mergegate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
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

// approvals weighs the last review of each member. An approval needs a verified record, and an objection or a dismissal doesn't.
func (g Gate) approvals(ctx context.Context, q approvalQuery) (result approved, err error) {
	found, notes, err := g.reviewsOf(ctx, q)
	if err != nil {
		return result, err
	}
	result.Notes = notes
	var reviews []record.ForgeReview
	records := map[record.ForgeReview]sealedReview{}
	for _, r := range found.reviews {
		reviews, records[r.review] = append(reviews, r.review), r
	}
	standing := record.StandingReviews(reviews)
	var workers workers
	if slices.ContainsFunc(standing, record.ForgeReview.Approves) {
		workers, err = g.workersOf(ctx, q.Jobs)
		if err != nil {
			return result, err
		}
	}
	for _, review := range standing {
		by := review.By.String()
		if review.State == record.ReviewChangesRequested && review.ByMember() {
			result.Objections = append(result.Objections, by)
		}
		if review.State != record.ReviewApproved {
			continue
		}
		why, err := g.discount(ctx, q, records[review], workers)
		switch {
		case err != nil:
			return result, err
		case why != "":
			result.Uncounted = append(result.Uncounted, fmt.Sprintf("the approval by %s doesn't count: %s", by, why))
		default:
			result.By = append(result.By, by)
		}
	}
	if len(result.By) > 0 {
		result.Notes = append(result.Notes, workers.unknown...)
	}
	return result, nil
}

// discount returns why an approval doesn't count, or "".
func (g Gate) discount(ctx context.Context, q approvalQuery, r sealedReview, w workers) (string, error) {
	by := r.review.By.String()
	switch {
	case !r.review.Approves():
		return "it is not from a person who is an owner, a member or a collaborator", nil
	case samePerson(by, r.pull.Author.String()):
		return "they opened the pull request", nil
	case w.roleOf(by) != "":
		return w.roleOf(by), nil
	case record.Is(r.pull.ToDefault, false) && !record.Is(r.pull.BaseRef, g.Terms.Branch):
		// A reviewer is shown only what the base lacks, and an author can put anything on a branch of their own.
		return fmt.Sprintf("it was given while the pull request went into %s; ask for a new review", quote(r.pull.BaseRef)), nil
	}
	if fault, err := g.signatureOf(ctx, r.stored); fault != "" || err != nil {
		return "its record doesn't verify: " + fault, err
	}
	return g.outgrown(ctx, q, r.review.Commit.String())
}

// reviewsOf fetches a pull request's reviews, under each name that the repository has had.
func (g Gate) reviewsOf(ctx context.Context, q approvalQuery) (found pullRecords, notes []string, err error) {
	names, url := append([]string{g.Terms.Repo}, q.Earlier...), q.PRURL
	if url == "" {
		urls, err := g.pullsHolding(ctx, q, names)
		switch {
		case err != nil || len(urls) == 0:
			return found, nil, err
		case len(urls) > 1: // the author of one could approve the other
			return found, []string{fmt.Sprintf("no approval counts, since this work is in %s; give --pr-url", strings.Join(urls, " and "))}, nil
		}
		url = urls[0]
		notes = append(notes, "no pull request was named, so the reviews are those of "+url)
	}
	scheme, repo, number := splitPullURL(url)
	if !hasName(names, record.RepoName(scheme+repo)) {
		return found, []string{fmt.Sprintf("no approval counts, since %s is not a pull request of %s", url, g.Terms.Repo)}, nil
	}
	for _, name := range names {
		if record.SameName(name, record.RepoName(scheme+repo)) {
			name = repo
		}
		if err := g.listPull(ctx, scheme+name+"/pull/"+number, &found); err != nil {
			return found, nil, err
		}
	}
	// A listing passes over what is accepted and not sealed yet, which could be a dismissal. A search waits for it.
	keys := []wire.Key{wire.CommitKey(q.Head.ID)}
	for _, r := range found.reviews {
		if commit := r.review.Commit.String(); record.IsObjectID(commit) {
			keys = append(keys, wire.CommitKey(commit))
		}
	}
	if err := g.findInto(ctx, keys, &found); err != nil {
		return found, nil, err
	}
	found.keepOf(names)
	found.reviews = slices.DeleteFunc(found.reviews, func(r sealedReview) bool { return r.pull.Number.String() != number })
	return found, notes, nil
}

// pullsHolding returns the pull requests whose reviews or verdicts name this work.
func (g Gate) pullsHolding(ctx context.Context, q approvalQuery, names []string) (urls []string, err error) {
	var keys []wire.Key
	for _, c := range q.Commits {
		keys = append(keys, wire.CommitKey(c.ID))
	}
	if q.Patch != "" {
		keys = append(keys, wire.PatchKey(q.Patch))
	}
	var found, earlier pullRecords
	if err := g.findInto(ctx, keys, &found); err != nil {
		return nil, err
	}
	// A verdict that named no pull request still leads to the reviews of its head.
	keys = nil
	for _, v := range found.verdicts {
		if !v.PRURL.IsKnown() && record.IsObjectID(v.Head.String()) {
			keys = append(keys, wire.CommitKey(v.Head.String()))
		}
	}
	if err := g.findInto(ctx, keys, &earlier); err != nil {
		return nil, err
	}
	found.reviews = append(found.reviews, earlier.reviews...)
	found.keepOf(names)
	byNumber := map[string]string{}
	note := func(url record.Text) {
		if _, _, number := splitPullURL(url.String()); number != "" && byNumber[number] == "" {
			byNumber[number], urls = url.String(), append(urls, url.String())
		}
	}
	for _, r := range found.reviews {
		note(r.pull.URL)
	}
	for _, v := range found.verdicts {
		note(v.PRURL)
	}
	return asSet(urls), nil
}
