package views

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/wire"
)

// A ChangeQuery selects changes.
type ChangeQuery struct {
	changes.Query
	// Exception is one of [changes.Codes], [wire.AnyException] or empty.
	Exception string
	// Agent, if set, says whether a change must have jobs or must have none.
	Agent *bool
	// Repos are those to which the caller is limited, if any.
	Repos []string
}

func (q ChangeQuery) selects(t changeTraits) bool {
	switch {
	case q.Agent != nil && *q.Agent != (t&hasJobs != 0):
		return false
	case q.Exception == wire.AnyException:
		return t >= firstException
	}
	return q.Exception == "" || t&exceptionTrait(q.Exception) != 0
}

// The most that one answer reads. For a token limited to repositories, it may read on to the end of an hour.
const (
	maxRowsRead  = 2000
	maxSignsRead = 1000
	maxPageBytes = 1 << 20
)

// ChangeSummary counts a period's changes. It reads an item for each day with any, and the rows of an hour in which the period
// starts or ends.
func (s *Store) ChangeSummary(ctx context.Context, org string, q ChangeQuery) (wire.ChangeSummary, wire.Coverage, error) {
	var summary wire.ChangeSummary
	coverage, err := s.read(ctx, changesView, org, func(s *state) error {
		r, err := newChangeReader(ctx, s, q)
		if err == nil {
			summary, err = r.summary(ctx)
		}
		return err
	})
	return summary, coverage, err
}

// Changes returns at most limit, newest first, from before a cursor. With no cursor it sums them up too.
func (s *Store) Changes(ctx context.Context, org string, q ChangeQuery, cursor string, limit int) (wire.Changes, error) {
	var page wire.Changes
	coverage, err := s.read(ctx, changesView, org, func(s *state) error {
		r, err := newChangeReader(ctx, s, q)
		if err != nil {
			return err
		}
		page, err = r.page(ctx, cursor, limit)
		if err != nil || cursor != "" {
			return err
		}
		summary, err := r.summary(ctx)
		page.Summary = &summary
		return err
	})
	page.Coverage, page.Period = coverage, q.Query
	return page, err
}

// IsChangeCursor reports whether text has the form of a page's cursor.
func IsChangeCursor(text string) bool {
	at, _, _ := strings.Cut(text, "-")
	_, err := time.Parse(placeLayout, at)
	return err == nil && len(text) == len(placeOf(time.Time{}, 0)) && strings.Trim(text[len(at):], "0123456789") == "-"
}

type changeReader struct {
	*state
	q ChangeQuery
	// scopes is nil if all are selected.
	scopes map[repoScope]bool
	// The period's rows lie between these places.
	from, to string
	// tallies are those of the period's days, by day.
	tallies map[string][]changeTally
}

func newChangeReader(ctx context.Context, s *state, q ChangeQuery) (*changeReader, error) {
	r := &changeReader{state: s, q: q, from: placeOf(q.Since, 0), to: "99991231T24", tallies: map[string][]changeTally{}}
	if !q.Until.IsZero() {
		r.to = placeOf(q.Until.Add(time.Millisecond-1), 0)
	}
	parts := []string{daysPart}
	if q.Repo != "" || len(q.Repos) > 0 {
		if err := r.findScopes(ctx); err != nil {
			return nil, err
		}
		parts = nil
		for scope := range r.scopes {
			parts = append(parts, scope.part())
		}
	}
	for _, part := range parts {
		// A day's key sorts after each of its own prefixes.
		err := eachItem(ctx, s, part, dayOfPlace(r.from)[:7], r.to, func(day string, tally *changeTally) bool {
			if day >= dayOfPlace(r.from) {
				r.tallies[day] = append(r.tallies[day], *tally)
			}
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *changeReader) findScopes(ctx context.Context) error {
	r.scopes = map[repoScope]bool{}
	sought := r.q.Repos
	if r.q.Repo != "" {
		sought = []string{r.q.Repo}
	}
	for _, text := range sought {
		name, err := getOrZero[repoName](ctx, r.state, repoNameKey(text))
		if err != nil {
			return err
		}
		for _, id := range name.Spelt {
			repo, err := getOrZero[changeRepo](ctx, r.state, changeRepoKey(id))
			if err != nil {
				return err
			}
			for _, name := range repo.Names {
				if wire.Covers(r.q.Repos, name) {
					r.scopes[scopeOf(id, name)] = true
				}
			}
		}
	}
	return nil
}

func (r *changeReader) selects(row *changeRow) bool {
	return (r.scopes == nil || r.scopes[row.scope()]) && r.q.Holds(row.Change.At) && r.q.selects(traitsOf(&row.Change))
}

// hours returns the selected counts of each hour that has any, by the prefix of its places.
func (r *changeReader) hours() map[string]map[changeTraits]int {
	hours := map[string]map[changeTraits]int{}
	for day, tallies := range r.tallies {
		for _, tally := range tallies {
			for hour, counts := range tally {
				prefix := day + "T" + hour
				for traits, n := range counts {
					if !r.q.selects(traits) || prefix < r.from[:len(prefix)] || prefix+"0000.000-0000000000000000" >= r.to {
						continue
					}
					if hours[prefix] == nil {
						hours[prefix] = map[changeTraits]int{}
					}
					hours[prefix][traits] += n
				}
			}
		}
	}
	return hours
}

func (r *changeReader) summary(ctx context.Context) (summary wire.ChangeSummary, err error) {
	hours := r.hours()
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		counts := hours[hour]
		start, _ := time.Parse(hourLayout, hour)
		if !r.q.Holds(start) || !r.q.Holds(start.Add(time.Hour-1)) {
			clear(counts)
			err = eachItem(ctx, r.state, rowsPart, max(r.from, hour), min(r.to, hour+"6"), func(_ string, row *changeRow) bool {
				if r.selects(row) {
					counts[traitsOf(&row.Change)]++
				}
				return true
			})
			if err != nil {
				return summary, err
			}
		}
		day := start.Format(time.DateOnly)
		for traits, n := range counts {
			if len(summary.Days) == 0 || summary.Days[len(summary.Days)-1].Day != day {
				summary.Days = append(summary.Days, wire.ChangeDay{Day: day})
			}
			traits.addTo(&summary.Days[len(summary.Days)-1].ChangeCounts, n)
			traits.addTo(&summary.Totals, n)
		}
	}
	summary.Gaps, summary.GapsCut, err = r.gaps(ctx)
	return summary, err
}

// gaps reads past the period's end, since a break that began in the period is kept where it ends.
func (r *changeReader) gaps(ctx context.Context) (gaps []changes.Gap, cut bool, err error) {
	byRepo, read := map[int64][]changes.Sign{}, 0
	err = eachItem(ctx, r.state, signsPart, r.from, "~", func(_ string, item *gapSigns) bool {
		for _, sign := range slices.Concat(item.Traced, item.Queued) {
			if r.scopes == nil || r.scopes[scopeOf(item.RepoID, sign.Repo.String())] {
				byRepo[item.RepoID] = append(byRepo[item.RepoID], sign)
			}
		}
		read++
		return read < maxSignsRead
	})
	for _, id := range slices.Sorted(maps.Keys(byRepo)) {
		gaps = append(gaps, changes.Gaps(r.q.Query, byRepo[id])...)
	}
	slices.SortStableFunc(gaps, func(a, b changes.Gap) int { return a.Since.Compare(b.Since) })
	return gaps, read == maxSignsRead, err
}

// page reads rows newest first. The tallies tell it which hours to pass over, and where the last match is.
// A cursor tells of no other repository's change: it is the place of a row that the caller may see, or the end of an hour with one.
func (r *changeReader) page(ctx context.Context, cursor string, limit int) (page wire.Changes, err error) {
	hours, before := slices.Sorted(maps.Keys(r.hours())), r.to
	if cursor != "" {
		before = min(before, cursor)
	}
	for read, size, visible := 0, 0, false; ; {
		left, _ := slices.BinarySearch(hours, before)
		if left == 0 {
			return page, nil
		}
		batch := max(limit+1, 100)
		keys, err := r.keys(ctx, rowsPart, table.Query{After: min(before, hours[left-1]+"6"), Descending: true, Limit: batch})
		if err != nil {
			return page, err
		}
		for _, k := range keys {
			row, err := get[changeRow](ctx, r.state, k)
			if err != nil || k.sk < max(r.from, hours[0]) {
				return page, err
			}
			selected := r.selects(row)
			if selected && (len(page.Changes) == limit || size > maxPageBytes) {
				last := page.Changes[len(page.Changes)-1]
				return endedAt(page, placeOf(last.At, last.Seq)), nil
			}
			if read >= maxRowsRead && visible {
				return endedAt(page, before), nil
			}
			if hour := k.sk[:len(hourLayout)]; read >= maxRowsRead && hour != before[:len(hourLayout)] {
				later, _ := slices.BinarySearch(hours, hour+"6")
				next, _ := time.Parse(hourLayout, hours[later-1])
				return endedAt(page, placeOf(next.Add(time.Hour), 0)), nil
			}
			if selected {
				change := row.seenWithin(r.q.Repos)
				page.Changes, size = append(page.Changes, change), size+sizeOf(change)
			}
			read, before, visible = read+1, k.sk, wire.Covers(r.q.Repos, row.Change.Repo.String())
		}
		if len(keys) < batch {
			return page, nil
		}
	}
}

func endedAt(page wire.Changes, place string) wire.Changes {
	at, _ := time.Parse(placeLayout, place[:len(placeLayout)])
	page.Next, page.LookedTo = place, at.Format(time.RFC3339)
	return page
}

// eachItem visits a part's items whose sk lies between two, in order, while visit returns true.
func eachItem[T any](ctx context.Context, s *state, part, after, before string, visit func(sk string, value *T) bool) error {
	for batch := 64; ; batch = min(2*batch, 256) {
		keys, err := s.keys(ctx, part, table.Query{After: after, Limit: batch})
		if err != nil {
			return err
		}
		for _, k := range keys {
			value, err := get[T](ctx, s, k)
			if err != nil || k.sk >= before || !visit(k.sk, value) {
				return err
			}
			after = k.sk
		}
		if len(keys) < batch {
			return nil
		}
	}
}

func getOrZero[T any](ctx context.Context, s *state, k key) (*T, error) {
	value, err := get[T](ctx, s, k)
	if value == nil {
		value = new(T)
	}
	return value, err
}
