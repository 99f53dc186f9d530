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

// A Sign of a gap is a break between two pushes, a merge whose push was not recorded, or a merge that a queue has lost.
type Sign struct {
	// Gap is the one that this sign alone would make. It has one merge if the sign is that merge.
	Gap `json:",inline"`
	// Seq is that of the move that shows it.
	Seq int64 `json:"-"`
}

// signs returns those of a paired repository that touch the period. whole gives all that is known of a move.
func (r *repo) signs(q Query, whole func(move) Move) (signs []Sign) {
	for _, b := range breaks(r.pushes) {
		since, until := r.pushes[min(b[0], b[1])].time(), r.pushes[max(b[0], b[1])].time()
		if q.overlaps(since, until) {
			last, next := whole(r.pushes[b[0]]), whole(r.pushes[b[1]])
			signs = append(signs, Sign{Gap{Repo: next.Repo, Since: since, Until: until, From: last.To, To: next.From}, next.Seq})
		}
	}
	for _, m := range r.merges {
		if m.paired || !q.Holds(m.time()) {
			continue
		}
		merge := whole(m)
		sign := Sign{Gap{Repo: merge.Repo, Until: m.time(), To: merge.To, Merges: 1}, merge.Seq}
		if next := firstFrom(r.pushes, m.at+1); next > 0 {
			sign.Since, sign.From = r.pushes[next-1].time(), whole(r.pushes[next-1]).To
		}
		signs = append(signs, sign)
	}
	return signs
}

// Gaps returns those that one repository's signs, oldest first, show in the period:
// the breaks, the merges whose push is in none of them, and what a queue has lost.
func Gaps(q Query, signs []Sign) []Gap {
	var broken, unpushed, queued []Gap
	for _, sign := range signs {
		if sign.Merges == 0 && !sign.Queued && q.overlaps(sign.Since, sign.Until) {
			broken = append(broken, sign.Gap)
		}
	}
	var lastPush time.Time
	for _, sign := range signs {
		at := sign.Until
		if !q.Holds(at) || sign.Merges == 0 && !sign.Queued {
			continue
		}
		within := sort.Search(len(broken), func(i int) bool { return !broken[i].Until.Add(skew).Before(at) })
		switch {
		case sign.Queued:
			queued = append(queued, sign.Gap)
		case within < len(broken) && !at.Add(skew).Before(broken[within].Since):
			broken[within].Merges++
		case len(unpushed) > 0 && sign.Since.Equal(lastPush): // merges with no push between them share a gap
			gap := &unpushed[len(unpushed)-1]
			gap.Repo, gap.Until, gap.To = sign.Repo, at, sign.To
			gap.Merges++
		default:
			lastPush = sign.Since
			if lastPush.IsZero() {
				sign.Since = at
			}
			unpushed = append(unpushed, sign.Gap)
		}
	}
	return slices.Concat(broken, unpushed, queued)
}
