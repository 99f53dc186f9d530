package record

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// ByMember reports whether the reviewer belongs to the repository. Anybody can review a public one.
func (r ForgeReview) ByMember() bool {
	return slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, r.Association.Or(""))
}

// Approves reports whether it is an approval by a person who belongs to the repository.
func (r ForgeReview) Approves() bool {
	return r.State == ReviewApproved && r.ByMember() && Is(r.Person, true) && r.By.IsKnown()
}

// Time is when it was submitted, or the zero time.
func (r ForgeReview) Time() time.Time {
	at, _ := time.Parse(time.RFC3339, r.At.Or(""))
	return at
}

// StandingReviews takes the reviews of one pull request, in any order, and returns each reviewer's last, oldest first.
// If that one was dismissed, the reviewer has none: a dismissal doesn't bring back an earlier approval.
func StandingReviews(reviews []ForgeReview) []ForgeReview {
	reviews = slices.Clone(reviews)
	slices.SortStableFunc(reviews, func(a, b ForgeReview) int {
		return cmp.Or(a.Time().Compare(b.Time()), cmp.Compare(a.ID.Or(0), b.ID.Or(0)))
	})
	dismissed, last := map[Count]bool{}, map[string]int{}
	for i, r := range reviews {
		dismissed[r.ID] = dismissed[r.ID] || r.State == ReviewDismissed
		last[strings.ToLower(r.By.String())] = i
	}
	standing := []ForgeReview{}
	for i, r := range reviews {
		if last[strings.ToLower(r.By.String())] == i && !dismissed[r.ID] {
			standing = append(standing, r)
		}
	}
	return standing
}
