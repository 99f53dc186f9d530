package session

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// A verdict says whose a change is. Of two, the greater holds.
type verdict int

const (
	ours verdict = iota
	uncertain
	theirs
)

// A blame tells an agent's changes from the others between two trees.
type blame struct {
	own    span
	others []span
	// taken is when the second tree was, if the agent had stopped before. loose says that it was not at work all the time.
	taken time.Time
	loose bool
}

// apply leaves out of a subject what is surely another's, and marks what may be.
func (b blame) apply(subject record.Subject) record.Subject {
	if len(b.others) == 0 && b.taken.IsZero() && !b.loose {
		return subject
	}
	var names []string
	for _, other := range b.others {
		names = append(names, other.Who)
	}
	if len(names) > 0 {
		slices.Sort(names)
		names = slices.Compact(names)
		subject.Overlaps = record.Known(names[:min(len(names), record.MaxSideEffects)])
	}
	files, known := subject.FilesTouched.Get()
	if !known {
		return subject
	}

	verdicts, kept, sure := map[string]verdict{}, []string{}, true
	for _, name := range files {
		path := filepath.Join(b.own.Top, name)
		byUs := len(b.own.Written[path]) > 0
		verdicts[name] = max(b.byOverlap(path, byUs), b.byTime(path, byUs))
		sure = sure && verdicts[name] != uncertain
		if verdicts[name] != theirs {
			kept = append(kept, name)
		}
	}
	count := subject.FilesTouchedCount.Or(int64(len(files))) - int64(len(files)-len(kept))
	subject.FilesTouched, subject.FilesTouchedCount = record.Known(kept), record.Known(count)
	if all, known := subject.Changes.Get(); known {
		changes := []record.Change{}
		for _, c := range all {
			if verdicts[c.Path] == uncertain {
				c.Uncertain = record.Known(true)
			}
			if verdicts[c.Path] != theirs {
				changes = append(changes, c)
			}
		}
		subject.Changes = record.Known(changes)
	} else if !sure { // there is nowhere to say so
		subject.FilesTouched, subject.FilesTouchedCount = record.Fact[[]string]{}, record.Count{}
	}
	return subject
}

func (b blame) byOverlap(path string, byUs bool) verdict {
	byThem := slices.ContainsFunc(b.others, func(other span) bool { return other.wroteDuring(path, b.own, b.taken) })
	switch {
	case len(b.others) == 0, byUs && !byThem:
		return ours
	case byThem && !byUs:
		return theirs
	}
	return uncertain
}

// byTime judges a file of a turn whose trees are further apart than its work.
func (b blame) byTime(path string, byUs bool) verdict {
	mayBeOurs := uncertain
	if !byUs && !b.own.ran {
		mayBeOurs = theirs
	}
	if b.loose && !byUs {
		return max(mayBeOurs, b.sinceLastSign(path, byUs, mayBeOurs))
	}
	return b.sinceLastSign(path, byUs, mayBeOurs)
}

func (b blame) sinceLastSign(path string, byUs bool, mayBeOurs verdict) verdict {
	if b.taken.IsZero() {
		return ours
	}
	changed, exact := system.changeTime(b.own.Top, path)
	switch {
	case !changed.IsZero() && !changed.After(b.own.lastSign) && (byUs || b.own.ran):
		return ours
	case exact && changed.After(b.own.lastSign) && !changed.After(b.taken) && !byUs && !b.own.endless && !b.wasMadeMeanwhile(path):
		return theirs
	}
	return mayBeOurs
}

// wasMadeMeanwhile reports whether a file was made, or replaced, while the agent was at work. A later edit hides any other write.
func (b blame) wasMadeMeanwhile(path string) bool {
	born := system.birthTime(path)
	return born.After(b.own.Began) && !born.After(b.own.lastSign)
}
