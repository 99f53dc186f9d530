package changes

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// A move is a push or a merge, in few bytes. A merge's from is its pull request's head.
type move struct {
	at       int64 // Unix milliseconds
	place    place
	from, to digest
	by       uint32
	forced   bool
	// paired is set for a merge and for the push that carried it.
	paired bool
}

func (m move) time() time.Time { return time.UnixMilli(m.at).UTC() }

// together is how far apart the forge's times for a merge and its push may lie, in milliseconds.
const together = 60_000

// maxNear bounds the search among moves that lie together.
const maxNear = 200

func sortMoves(moves []move) {
	slices.SortFunc(moves, func(a, b move) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.place, b.place)) })
}

// pair sorts the moves by time, and marks each merge and the push that carried it. A forced push carries none.
func (r *repo) pair() {
	sortMoves(r.pushes)
	sortMoves(r.merges)
	byEnd, byStart := r.indexPushes(func(p move) digest { return p.to }), r.indexPushes(func(p move) digest { return p.from })
	for i := range r.merges {
		r.pairNearest(&r.merges[i], byEnd(r.merges[i].to))
	}
	// With no merge commit to go by, the push is the one of the head itself, or else the merger's at that time.
	for i := range r.merges {
		m := &r.merges[i]
		if m.to == 0 {
			r.pairNearest(m, byEnd(m.from))
		}
		if m.to == 0 && !m.paired && m.by != 0 {
			r.pairNearest(m, slices.DeleteFunc(near(r.pushes, m.at), func(p int32) bool { return r.pushes[p].by != m.by }))
		}
	}
	// A merge queue pushes once for several merges, and that push names only the last. The branch never rested on the others.
	var queued []int
	for i, m := range r.merges {
		carries := func(other int32) bool { return r.merges[other].paired && r.merges[other].at >= m.at }
		if !m.paired && len(byStart(m.to)) == 0 && slices.ContainsFunc(near(r.merges, m.at), carries) {
			queued = append(queued, i)
		}
	}
	for _, i := range queued {
		r.merges[i].paired = true
	}
}

// indexPushes returns a function that finds pushes by one of their commits.
func (r *repo) indexPushes(commit func(move) digest) func(digest) []int32 {
	order := make([]int32, len(r.pushes))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int {
		return cmp.Or(cmp.Compare(commit(r.pushes[a]), commit(r.pushes[b])), cmp.Compare(a, b))
	})
	return func(sought digest) []int32 {
		if sought == 0 {
			return nil
		}
		first := sort.Search(len(order), func(i int) bool { return commit(r.pushes[order[i]]) >= sought })
		end := sort.Search(len(order), func(i int) bool { return commit(r.pushes[order[i]]) > sought })
		return order[first:end]
	}
}

func (r *repo) pairNearest(m *move, candidates []int32) {
	var best *move
	distance := func(p *move) int64 { return max(p.at-m.at, m.at-p.at) }
	for _, i := range candidates {
		if p := &r.pushes[i]; !p.paired && !p.forced && (best == nil || distance(p) < distance(best)) {
			best = p
		}
	}
	if best != nil {
		best.paired, m.paired = true, true
	}
}

// firstFrom returns the index of the first move at or after a time.
func firstFrom(moves []move, at int64) int {
	return sort.Search(len(moves), func(i int) bool { return moves[i].at >= at })
}

// near returns the moves that lie together with a time.
func near(moves []move, at int64) (found []int32) {
	middle := firstFrom(moves, at)
	first, end := max(firstFrom(moves, at-together), middle-maxNear), min(firstFrom(moves, at+together+1), middle+maxNear)
	for i := first; i < end; i++ {
		found = append(found, int32(i))
	}
	return found
}
