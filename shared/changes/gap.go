package changes

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// A Gap is a time in which the default branch moved and no push was recorded, so changes may be missing.
type Gap struct {
	Repo  record.Text `json:"repo"`
	Since time.Time   `json:"since"`
	Until time.Time   `json:"until"`
	// From is where the last recorded push left the branch, and To is where it was next seen.
	From record.Text `json:"from"`
	To   record.Text `json:"to"`
	// Merges counts the period's recorded merges that lie in it.
	Merges int `json:"merges"`
	// Queued is set if the push was recorded, and the merge that ends at To, in its merge queue's group, was not.
	Queued bool `json:"queued,omitzero"`
}

// breaks returns each pair of pushes of which the second doesn't start where the first ended.
//
// Times can't order pushes that come within seconds of each other. So it takes each such burst as
// a whole, and matches ends with starts in any order: what is left over is a break, or the branch's new tip.
func breaks(pushes []move) (found [][2]int) {
	tip := -1
	for first, end := 0, 0; first < len(pushes); first = end {
		end = first + 1
		for end < len(pushes) && pushes[end].at-pushes[end-1].at <= skew.Milliseconds() {
			end++
		}
		starts, ends := loose{}, loose{}
		if tip >= 0 {
			ends.add(pushes[tip].to, tip)
		}
		continues := false
		for i := first; i < end; i++ {
			p := pushes[i]
			continues = continues || tip >= 0 && p.from == pushes[tip].to
			follows, leads := ends.take(p.from), starts.take(p.to)
			if !follows {
				starts.add(p.from, i)
			}
			if !leads {
				ends.add(p.to, i)
			}
		}
		opening, closing := starts.sorted(), ends.sorted()
		if len(opening) == 0 && !continues { // the burst came back to where it began
			opening, closing = []int{first}, append(closing, end-1)
		}
		if tip < 0 {
			opening = opening[1:]
		}
		for i, start := range opening {
			found = append(found, [2]int{closing[i], start})
		}
		tip = closing[len(closing)-1]
	}
	return found
}

// loose holds, by commit, the pushes whose start or end has no match yet.
type loose map[digest][]int

func (l loose) add(commit digest, push int) { l[commit] = append(l[commit], push) }

func (l loose) take(commit digest) bool {
	pushes := l[commit]
	if len(pushes) > 1 {
		l[commit] = pushes[:len(pushes)-1]
	} else {
		delete(l, commit)
	}
	return len(pushes) > 0
}

func (l loose) sorted() []int {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(l))...)))
}

// gaps returns those of a paired repository that touch the period: the breaks, and the merges whose push is in none of them.
func (f *Fold) gaps(r *repo) (gaps []Gap) {
	for _, b := range breaks(r.pushes) {
		last, next := r.pushes[b[0]], r.pushes[b[1]]
		since, until := r.pushes[min(b[0], b[1])].time(), r.pushes[max(b[0], b[1])].time()
		if f.query.overlaps(since, until) {
			repo, after := f.push(next)
			_, before := f.push(last)
			gaps = append(gaps, Gap{Repo: repo, Since: since, Until: until, From: before.After, To: after.Before})
		}
	}
	broken, lastNext := len(gaps), -1
	for _, m := range r.merges {
		if m.paired || !f.query.holds(m.time()) {
			continue
		}
		within := sort.Search(broken, func(i int) bool { return !gaps[i].Until.Add(skew).Before(m.time()) })
		if within < broken && !m.time().Add(skew).Before(gaps[within].Since) {
			gaps[within].Merges++
			continue
		}
		// Merges with no push between them share a gap.
		if next := firstFrom(r.pushes, m.at+1); next != lastNext {
			gap := Gap{Since: m.time()}
			if next > 0 {
				_, before := f.push(r.pushes[next-1])
				gap.Since, gap.From = r.pushes[next-1].time(), before.After
			}
			gaps, lastNext = append(gaps, gap), next
		}
		event, gap := load[record.Forge](&f.store, m.place), &gaps[len(gaps)-1]
		gap.Repo, gap.Until, gap.To = event.Repo, m.time(), event.Merge.Or(record.ForgeMerge{}).Commit
		gap.Merges++
	}
	return gaps
}

func (f *Fold) push(p move) (repo record.Text, push record.Push) {
	event := load[record.Forge](&f.store, p.place)
	return event.Repo, event.Push.Or(record.Push{})
}
