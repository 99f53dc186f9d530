package views

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/changes"
)

const (
	// reach is how many moves on each side a new one can change. They are traced with as many again beyond them.
	reach = 32
	// maxChunk keeps a chunk's item within the limit, whatever its names.
	maxChunk = 32
	// maxAwaited is how many commits a merge lists before it awaits any.
	maxAwaited = 100
)

// A moveChunk is a run of a repository's moves, in order of place. The first chunk's sk is firstChunk.
type moveChunk struct {
	// LastPush is the last before the run, which a gap may reach back to.
	LastPush *changes.Move `json:"last_push,omitzero"`
	Moves    []*keptMove   `json:"moves"`
}

const firstChunk = "0"

// A keptMove has what was last found of it, so that only a difference is written.
type keptMove struct {
	changes.Move `json:",inline"`
	Direct       bool `json:"direct,omitzero"`
	// Signs is a hash of those that it shows, if any.
	Signs string `json:"signs,omitzero"`
	// Awaited are prefixes of commits that would change how a merge is judged, if the branch were found to have been at one.
	Awaited []string `json:"awaited,omitempty"`
}

func placeOfMove(m changes.Move) string { return placeOf(time.UnixMilli(m.At), m.Seq) }

// A tracedMove is one whose row or signs are to be written.
type tracedMove struct {
	RepoID int64          `json:"repo_id"`
	Seq    int64          `json:"seq"`
	Place  string         `json:"place"`
	Push   bool           `json:"push,omitzero"`
	Direct bool           `json:"direct,omitzero"`
	Signs  []changes.Sign `json:"signs,omitempty"`
}

// A moveWindow is the moves around a place, and the chunk of each.
type moveWindow struct {
	moves  []*keptMove
	chunks []key
	// lastPush is the last before them all, and home the chunk to which the place belongs.
	lastPush *changes.Move
	home     key
}

func (w *moveWindow) search(place string) int {
	return sort.Search(len(w.moves), func(i int) bool { return placeOfMove(w.moves[i].Move) >= place })
}

// window returns at least twice reach on each side of a place, where there are so many.
func (f *changeFold) window(id int64, place string) (w moveWindow) {
	// A chunk is at least half full, and the place may lie at either end of its own.
	const chunks = 2*reach/(maxChunk/2) + 1
	part := fmt.Sprint("moves#", id)
	keys, err := f.keys(f.ctx, part, table.Query{After: place + "~", Descending: true, Limit: chunks})
	f.fail(err)
	later, err := f.keys(f.ctx, part, table.Query{After: place, Limit: chunks - 1})
	f.fail(err)
	w.home = key{part, firstChunk}
	if len(keys) > 0 {
		w.home = keys[0]
	}
	slices.Reverse(keys)
	for i, k := range slices.Concat(keys, later) {
		chunk := peek[moveChunk](f, k)
		if i == 0 {
			w.lastPush = chunk.LastPush
		}
		w.moves = append(w.moves, chunk.Moves...)
		w.chunks = append(w.chunks, slices.Repeat([]key{k}, len(chunk.Moves))...)
	}
	return w
}

// addMove keeps a move, traces the branch around it, and queues what has changed.
func (f *changeFold) addMove(id int64, move changes.Move) {
	place, added := placeOfMove(move), &keptMove{Move: move}
	w := f.window(id, place)
	at := w.search(place)
	w.moves, w.chunks = slices.Insert(w.moves, at, added), slices.Insert(w.chunks, at, w.home)

	var moves []changes.Move
	if w.lastPush != nil {
		moves = append(moves, *w.lastPush)
	}
	for _, m := range w.moves {
		moves = append(moves, m.Move)
	}
	direct, signs := changes.Trace(moves)
	landed := func(prefix string) bool {
		return strings.HasPrefix(move.To.Or(""), prefix) || move.Push && strings.HasPrefix(move.From.Or(""), prefix)
	}
	for seq, awaited := range peek[changeRepo](f, changeRepoKey(id)).Awaited {
		if slices.ContainsFunc(awaited, landed) {
			f.work.Judge = append(f.work.Judge, seq)
		}
	}
	for i := max(0, at-reach); i < min(len(w.moves), at+reach+1); i++ {
		m := w.moves[i]
		if slices.ContainsFunc(m.Awaited, landed) {
			f.work.Judge = append(f.work.Judge, m.Seq)
		}
		traced := tracedMove{RepoID: id, Seq: m.Seq, Push: m.Push, Direct: direct[m.Seq]}
		hash := ""
		for _, sign := range signs {
			if sign.Seq == m.Seq {
				traced.Signs, hash = append(traced.Signs, sign), nameHash(fmt.Sprintf("%s %#v", hash, sign))
			}
		}
		if m.Direct == traced.Direct && m.Signs == hash {
			continue
		}
		m.Direct, m.Signs, traced.Place = traced.Direct, hash, placeOfMove(m.Move)
		amend[moveChunk](f, w.chunks[i])
		f.work.Moves = append(slices.DeleteFunc(f.work.Moves, func(t tracedMove) bool { return t.Seq == m.Seq }), traced)
	}
	f.insertMove(w.home, added)
}

func (f *changeFold) insertMove(k key, added *keptMove) {
	chunk := amend[moveChunk](f, k)
	at := (&moveWindow{moves: chunk.Moves}).search(placeOfMove(added.Move))
	chunk.Moves = slices.Insert(chunk.Moves, at, added)
	if len(chunk.Moves) <= maxChunk {
		return
	}
	half := len(chunk.Moves) / 2
	second := amend[moveChunk](f, key{k.part, placeOfMove(chunk.Moves[half].Move)})
	second.LastPush, second.Moves, chunk.Moves = chunk.LastPush, chunk.Moves[half:], slices.Clone(chunk.Moves[:half])
	for _, m := range chunk.Moves {
		if m.Push {
			second.LastPush = &m.Move
		}
	}
}

func (f *changeFold) settleMove(m tracedMove) {
	f.setSigns(m.RepoID, m.Place, func(signs *gapSigns) { signs.Traced = m.Signs })
	if !m.Push {
		return
	}
	if !m.Direct {
		f.setRow(m.Place, nil)
		return
	}
	if r := f.one(m.Seq); r.Forge != nil {
		f.setRow(m.Place, &changeRow{RepoID: m.RepoID, Change: changes.Judge(changes.Evidence{Event: r.Forge})})
	}
}

func (f *changeFold) setSigns(id int64, place string, set func(*gapSigns)) {
	k := key{signsPart, place}
	old := *peek[gapSigns](f, k)
	signs := old
	set(&signs)
	signs.RepoID = id
	switch {
	case len(signs.Traced)+len(signs.Queued) > 0:
		if !reflect.DeepEqual(signs, old) {
			*amend[gapSigns](f, k) = signs
		}
	case len(old.Traced)+len(old.Queued) > 0:
		f.remove(k)
	}
}

// awaitedOf returns the commits that a merge's evidence asked about, and at which the branch has not been seen.
func awaitedOf(landed map[string]bool) (awaited []string) {
	for commit, seen := range landed {
		if !seen {
			awaited = append(awaited, commit[:min(len(commit), 8)])
		}
	}
	slices.Sort(awaited)
	if len(awaited) > maxAwaited {
		return []string{""}
	}
	return awaited
}

func (f *changeFold) awaitForLink(id, seq int64, awaited []string) {
	if slices.Equal(peek[changeRepo](f, changeRepoKey(id)).Awaited[seq], awaited) {
		return
	}
	repo := amend[changeRepo](f, changeRepoKey(id))
	if repo.Awaited == nil {
		repo.Awaited = map[int64][]string{}
	}
	repo.Awaited[seq] = awaited
	if len(awaited) == 0 {
		delete(repo.Awaited, seq)
	}
	if len(repo.Awaited) > reach {
		delete(repo.Awaited, slices.Min(slices.Collect(maps.Keys(repo.Awaited))))
	}
}

func (f *changeFold) await(w *moveWindow, place string, awaited []string) {
	if at := w.search(place); at < len(w.moves) && !slices.Equal(w.moves[at].Awaited, awaited) {
		w.moves[at].Awaited = awaited
		amend[moveChunk](f, w.chunks[at])
	}
}
