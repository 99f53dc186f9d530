package forge

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// Commented is the state of a review that gives no verdict. The others are the record's.
const Commented = "commented"

// maxReviews keeps a record well inside its size.
const maxReviews = 100

// A Review is a review event. An empty string is unknown.
type Review struct {
	ID          int64  `json:"id"`
	By          string `json:"by"` // a bare login
	Bot         bool   `json:"bot,omitzero"`
	Association string `json:"association,omitzero"`
	Commit      string `json:"commit"`
	At          string `json:"at"` // when it was submitted; a dismissal repeats that
	State       string `json:"state"`
}

func (r Review) hasState() bool {
	return slices.Contains([]string{record.ReviewApproved, record.ReviewChangesRequested, record.ReviewDismissed, Commented}, r.State)
}

// isSealed takes any dismissal: only a member can dismiss, and the reviewer may have ceased to be one.
func (r Review) isSealed() bool {
	return r.State == record.ReviewDismissed || r.State != Commented && r.inRecord().ByMember()
}

func (r Review) inRecord() record.ForgeReview {
	review := record.ForgeReview{
		ID: record.Known(r.ID), State: r.State, By: login(r.By), Association: record.Known(r.Association),
		Commit: record.Known(r.Commit), At: record.Known(r.At),
	}
	if r.Association != "" {
		review.Person = record.Known(!r.Bot)
	}
	return review
}

// Reviewed stores a member's review for its pull request's merge. Once it returns nil, its record is sealed with no further call.
func (m *Matcher) Reviewed(ctx context.Context, org string, pr PullRequest, r Review) error {
	if err := pr.check(); err != nil {
		return err
	}
	if r.ID < 1 || !r.hasState() {
		return fmt.Errorf("%w: the review has no id, or an unknown state", ErrInvalid)
	}
	pk, expires := pr.id(org).reviewsPK(), time.Now().Add(KeepReviews)
	if !r.isSealed() {
		// This only shows that review events do come. It is one item, however many strangers write.
		return m.store(ctx, put(table.Key{PK: pk, SK: Commented}, Review{State: Commented}, expires))
	}
	f := pr.newRecord(org, record.EventReview, fmt.Sprintf("%d_%d_%s", pr.Number, r.ID, r.State), r.At)
	f.Review = record.Known(r.inRecord())
	// A dismissal has an item of its own, so that an approval that comes after it can't undo it.
	return m.accept(ctx, f, put(table.Key{PK: pk, SK: fmt.Sprintf("%019d#%s", r.ID, r.State)}, r, expires))
}

// standing returns the approvals and objections that stood at a merge. With no review event at all, they are unknown.
func (m *Matcher) standing(ctx context.Context, id pullID, mergedAt string) (unknown record.Fact[[]record.ForgeReview], err error) {
	var reviews []record.ForgeReview
	anyCame := false
	for items, err := range table.Pages(ctx, m.table, table.Query{PK: id.reviewsPK(), Limit: 500}) {
		if err != nil {
			return unknown, err
		}
		for _, item := range items {
			var r Review
			if json.Unmarshal(item.Data, &r) != nil || !r.hasState() || checkFacts(r.At, []string{r.Commit}, r.By) != nil {
				return unknown, nil //nolint:nilerr // it might have been a dismissal
			}
			// The table may have dropped the dismissal of an expired approval. Any other verdict still counts.
			if r.State == record.ReviewApproved && time.Now().After(item.Expires) {
				continue
			}
			anyCame = true
			if r.State != Commented && !isAfter(r.At, mergedAt) {
				reviews = append(reviews, r.inRecord())
			}
		}
	}
	if !anyCame {
		return unknown, nil
	}
	standing := record.StandingReviews(reviews)
	// Of too many, the approvals go first: leaving out an objection would flatter the merge.
	surplus := len(standing) - maxReviews
	standing = slices.DeleteFunc(standing, func(r record.ForgeReview) bool {
		if r.State != record.ReviewApproved {
			return false
		}
		surplus--
		return surplus >= 0
	})
	return record.Known(standing[:min(len(standing), maxReviews)]), nil
}

// approvals returns the standing reviews as a merge link has them.
func approvals(standing record.Fact[[]record.ForgeReview]) (unknown record.Fact[[]record.Review]) {
	if !standing.IsKnown() {
		return unknown
	}
	approved := []record.Review{}
	for _, r := range standing.Or(nil) {
		// The first release stored no association, and promised these a place in their link.
		if r.Approves() || r.State == record.ReviewApproved && !r.Association.IsKnown() {
			approved = append(approved, record.Review{By: r.By, Commit: r.Commit, At: r.At})
		}
	}
	return record.Known(approved)
}

// isAfter reports whether a time is known to be later than a merge, whose time is in whole seconds.
func isAfter(at, mergedAt string) bool {
	t, err := time.Parse(time.RFC3339, at)
	merged, mergedErr := time.Parse(time.RFC3339, mergedAt)
	return err == nil && mergedErr == nil && t.Truncate(time.Second).After(merged)
}
