package origin

import (
	"cmp"
	"iter"
	"slices"
)

// A hunk puts lines in place of a file's own from start up to end.
type hunk struct {
	start, end int
	lines      []string
}

// apply returns a file's lines with two sets of hunks applied, and false if they overlap.
func apply(lines []string, ours, theirs []hunk) (result []string, ok bool) {
	hunks := slices.Concat(ours, theirs)
	slices.SortStableFunc(hunks, func(a, b hunk) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end)) })
	done := 0
	for _, h := range hunks {
		if h.start < done || h.end > len(lines) {
			return nil, false
		}
		result = append(append(result, lines[done:h.start]...), h.lines...)
		done = h.end
	}
	return append(result, lines[done:]...), true
}

// shift returns hunks as they apply once others have been applied to the same file, and false if they overlap.
func shift(hunks, applied []hunk) (shifted []hunk, ok bool) {
	by := 0
	for _, h := range hunks {
		for len(applied) > 0 && applied[0].end <= h.start {
			by += len(applied[0].lines) - (applied[0].end - applied[0].start)
			applied = applied[1:]
		}
		if len(applied) > 0 && applied[0].start < h.end {
			return nil, false
		}
		shifted = append(shifted, hunk{h.start + by, h.end + by, h.lines})
	}
	return shifted, true
}

// partsOf returns up to limit changes that are a part of this one, the likeliest first.
func partsOf(hunks []hunk, limit int) (parts [][]hunk) {
	for part := range allParts(hunks) {
		if len(parts) >= limit {
			break
		}
		parts = append(parts, part)
	}
	return parts
}

func allParts(hunks []hunk) iter.Seq[[]hunk] {
	return func(yield func([]hunk) bool) {
		for _, parts := range []iter.Seq[[]hunk]{withoutHunks(hunks), withoutLines(hunks)} {
			for part := range parts {
				if !yield(part) {
					return
				}
			}
		}
	}
}

// withoutHunks yields every choice among a few hunks. Of more, it leaves out each one.
func withoutHunks(hunks []hunk) iter.Seq[[]hunk] {
	const few = 5
	return func(yield func([]hunk) bool) {
		if len(hunks) > few {
			for i := range hunks {
				if !yield(slices.Concat(hunks[:i], hunks[i+1:])) {
					return
				}
			}
			return
		}
		for chosen := 1<<len(hunks) - 2; chosen > 0; chosen-- {
			var part []hunk
			for i, h := range hunks {
				if chosen>>i&1 == 1 {
					part = append(part, h)
				}
			}
			if !yield(part) {
				return
			}
		}
	}
}

// withoutLines yields the change less a run of one hunk's added lines: first at a hunk's ends, then within it, and short runs first.
func withoutLines(hunks []hunk) iter.Seq[[]hunk] {
	const longest = 8
	return func(yield func([]hunk) bool) {
		without := func(i, from, n int) bool {
			part := slices.Clone(hunks)
			part[i].lines = slices.Concat(hunks[i].lines[:from], hunks[i].lines[from+n:])
			return yield(part)
		}
		for n := 1; n <= longest; n++ {
			for i, h := range hunks {
				if n < len(h.lines) && (!without(i, len(h.lines)-n, n) || !without(i, 0, n)) {
					return
				}
			}
		}
		for n := 1; n <= longest; n++ {
			for i, h := range hunks {
				for from := 1; from+n < len(h.lines); from++ {
					if !without(i, from, n) {
						return
					}
				}
			}
		}
	}
}
