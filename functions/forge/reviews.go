package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
)

// A review's states.
const (
	Approved         = "approved"
	ChangesRequested = "changes_requested"
	Commented        = "commented"
	Dismissed        = "dismissed"
)

// maxApprovals keeps a link well inside a record's size.
const maxApprovals = 100

// A Review is a review event. An empty string is unknown.
type Review struct {
	RepoID int64  `json:"repo_id"`
	Number int64  `json:"number"`
	ID     int64  `json:"id"`
	By     string `json:"by"` // a bare login
	Commit string `json:"commit"`
	At     string `json:"at"` // when it was submitted; a dismissal repeats that
	State  string `json:"state"`
}

// Reviewed stores a review for its pull request's merge.
func (m *Matcher) Reviewed(ctx context.Context, org string, r Review) error {
	if err := checkFacts(r.RepoID, r.Number, r.At, []string{r.Commit}, r.By); err != nil {
		return err
	}
	if r.ID < 1 || !slices.Contains([]string{Approved, ChangesRequested, Commented, Dismissed}, r.State) {
		return fmt.Errorf("%w: the review has no id, or an unknown state", ErrInvalid)
	}
	// A dismissal has an item of its own, so that an approval that comes after it can't undo it.
	key := table.Key{PK: pullID{org, r.RepoID, r.Number}.reviewsPK(), SK: fmt.Sprintf("%019d#%s", r.ID, r.State)}
	if r.State == Commented {
		key.SK = Commented // it only shows that review events do come
	}
	return m.store(ctx, put(key, r, time.Now().Add(KeepReviews)))
}

// approvals returns each reviewer's last verdict, where that is an approval that
// was not dismissed. With no review event at all, they are unknown.
func (m *Matcher) approvals(ctx context.Context, id pullID) (unknown record.Fact[[]record.Review], err error) {
	var reviews []Review
	for items, err := range table.Pages(ctx, m.table, table.Query{PK: id.reviewsPK(), Limit: 500}) {
		if err != nil {
			return unknown, err
		}
		for _, item := range items {
			var r Review
			if json.Unmarshal(item.Data, &r) != nil {
				return unknown, nil //nolint:nilerr // it might have been a dismissal
			}
			// The table may have dropped the dismissal of an expired approval. Any other verdict still counts.
			if r.State != Approved || time.Now().Before(item.Expires) {
				reviews = append(reviews, r)
			}
		}
	}
	if len(reviews) == 0 {
		return unknown, nil
	}
	slices.SortStableFunc(reviews, func(a, b Review) int { return cmp.Or(a.time().Compare(b.time()), cmp.Compare(a.ID, b.ID)) })
	dismissed, last := map[int64]bool{}, map[string]int64{}
	for _, r := range reviews {
		dismissed[r.ID] = dismissed[r.ID] || r.State == Dismissed
		if r.State != Commented {
			last[strings.ToLower(r.By)] = r.ID
		}
	}
	standing := []record.Review{}
	for _, r := range reviews {
		if r.State == Approved && !dismissed[r.ID] && last[strings.ToLower(r.By)] == r.ID && len(standing) < maxApprovals {
			standing = append(standing, record.Review{By: login(r.By), Commit: record.Known(r.Commit), At: record.Known(r.At)})
		}
	}
	return record.Known(standing), nil
}

func (r Review) time() time.Time {
	at, _ := time.Parse(time.RFC3339, r.At) // an unknown time sorts first
	return at
}
