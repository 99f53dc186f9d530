package changes

import (
	"math"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// A Move is a push to the default branch or a merge into it. A merge's From is its pull request's head.
type Move struct {
	Seq    int64       `json:"seq"`
	At     int64       `json:"at"` // Unix milliseconds
	Repo   record.Text `json:"repo"`
	From   record.Text `json:"from"`
	To     record.Text `json:"to"`
	By     record.Text `json:"by"`
	Push   bool        `json:"push,omitzero"`
	Forced bool        `json:"forced,omitzero"`
}

// MoveOf returns the move of which an event tells, if it is one.
func MoveOf(event *record.Forge) (m Move, ok bool) {
	m = Move{Seq: event.Seq, At: TimeOf(event.At, event.Header).UnixMilli(), Repo: event.Repo}
	if event.Event == record.EventPush {
		push, _ := event.Push.Get()
		m.From, m.To, m.By, m.Push, m.Forced = push.Before, push.After, push.By, true, push.Forced.Or(false)
		return m, true
	}
	pull, _ := event.PullRequest.Get()
	merge, _ := event.Merge.Get()
	m.From, m.To, m.By = pull.Head, merge.Commit, merge.By
	return m, event.Event == record.EventMerge && pull.ToDefault.Or(true)
}

func (m Move) brief(at place) move {
	return move{
		at: m.At, place: at, from: digestOf(m.From.Or("")), to: digestOf(m.To.Or("")),
		by: uint32(digestOf(login(m.By.Or("")))), forced: m.Forced,
	}
}

func (f *Fold) whole(m move) Move {
	whole, _ := MoveOf(load[record.Forge](&f.store, m.place))
	return whole
}

// Trace follows some of a repository's moves, in order of time and seq. It returns the seqs of the pushes
// that no merge explains, and the signs of gaps.
func Trace(moves []Move) (direct map[int64]bool, signs []Sign) {
	var r repo
	for i, m := range moves {
		if m.Push {
			r.pushes = append(r.pushes, m.brief(place(i)))
		} else {
			r.merges = append(r.merges, m.brief(place(i)))
		}
	}
	r.pair()
	direct = map[int64]bool{}
	for _, p := range r.pushes {
		direct[moves[p.place].Seq] = !p.paired
	}
	always := Query{Since: time.UnixMilli(math.MinInt64)}
	return direct, r.signs(always, func(m move) Move { return moves[m.place] })
}
