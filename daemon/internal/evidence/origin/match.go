package origin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A matching credits the edits that are known so far to the range's files.
type matching struct {
	*search
	// used has the files to which each edit is credited.
	used map[*edit][]*file
	// onTree are the trees of the range.
	onTree map[string]bool
	// leads are the keys that may find what is missing.
	leads []wire.Key
}

// match credits every file anew, and returns the keys that may find more.
func (s *search) match(ctx context.Context) ([]wire.Key, error) {
	m := &matching{search: s, used: map[*edit][]*file{}, onTree: map[string]bool{}}
	var files []*file
	for _, n := range s.nodes {
		files, m.onTree[n.Tree] = append(files, n.files...), true
	}
	for _, f := range files {
		f.credited, f.accounted = nil, false
	}
	// Whole changes come first, so that an edit which explains one is not taken for a part of another.
	for _, pass := range []func(context.Context, *file) error{m.matchWhole, m.matchPart} {
		for _, f := range files {
			if f.accounted {
				continue
			}
			if err := pass(ctx, f); err != nil {
				return nil, err
			}
		}
	}
	m.dropCoincidences()
	m.leadFromJobs()
	return m.leads, nil
}

// matchWhole looks for edits that make all of a file's change, or of that and the branch's last few.
func (m *matching) matchWhole(ctx context.Context, f *file) error {
	for _, v := range f.forms {
		for first := f; first != nil; first = first.earlier {
			if first != f && first.startsAt(v.after) { // the commit goes back to a version that the branch had
				break
			}
			chain, err := m.chain(ctx, f, first, version(v.path, v.after), nil, map[*edit]bool{})
			if err != nil {
				return err
			}
			if chain != nil {
				m.creditSpan(first, f, chain)
				return m.creditRefusedTwins(ctx, f)
			}
		}
	}
	for _, e := range m.candidates(f, f.patch) {
		spent, err := m.isSpent(ctx, e, f)
		if err != nil {
			return err
		}
		if !spent {
			m.creditSpan(f, f, []*edit{e})
			return m.creditRefusedTwins(ctx, f)
		}
	}
	return nil
}

// chain returns edits that lead from where first starts to a version of f, the last first, or nil.
// next is the edit that follows them, if any.
func (m *matching) chain(ctx context.Context, f, first *file, to string, next *edit, tried map[*edit]bool) ([]*edit, error) {
	for _, e := range m.candidates(f, to) {
		// A host that was offline seals its jobs late, so their order in the chain says nothing.
		if tried[e] || e.before == e.after || next != nil && e.job == next.job {
			continue
		}
		tried[e] = true
		spent, err := m.isSpent(ctx, e, f)
		switch {
		case err != nil:
			return nil, err
		case spent:
			continue
		case first.startsAt(e.before):
			return []*edit{e}, nil
		}
		for _, before := range f.sameAs(e.before) {
			rest, err := m.chain(ctx, f, first, version(e.path, before), e, tried)
			if rest != nil && rest[0].path != e.path { // a rename, unless this file had an edit of its own that wrote the same
				m.leads = append(m.leads, fileKey(e.path, before))
			}
			if err != nil || rest != nil {
				return append([]*edit{e}, rest...), err
			}
		}
	}
	return nil, nil
}

// candidates returns the edits that left a version or have a patch, but for those that an earlier commit of the branch holds.
// Of jobs that wrote the same, one that ended on a tree of the range comes first, and then the newest.
func (m *matching) candidates(f *file, key string) []*edit {
	edits := slices.DeleteFunc(slices.Clone(m.edits[key]), func(e *edit) bool {
		if m.byID[e.job.Subject.BaseCommit.Or("")].follows(f.node) { // the job began after the commit
			return true
		}
		return slices.ContainsFunc(m.used[e], func(holder *file) bool { return holder.node != f.node && f.node.follows(holder.node) })
	})
	rank := func(e *edit) (n int) {
		if e.path == f.Path {
			n += 2
		}
		if m.onTree[e.job.Subject.HeadTree.Or("")] {
			n++
		}
		return n
	}
	slices.SortFunc(edits, func(a, b *edit) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), bySeq(b.job, a.job)) })
	return edits
}

// follows reports whether a node is another, or comes after it by first parents.
func (n *node) follows(earlier *node) bool {
	for n != nil && n != earlier {
		n = n.parent
	}
	return n != nil
}

// creditSpan credits a chain to each change of a file from first to last.
func (m *matching) creditSpan(first, last *file, chain []*edit) {
	sure := !slices.ContainsFunc(chain, func(e *edit) bool { return e.uncertain })
	if e := chain[0]; len(chain) == 1 && first == last && e.patch != "" && last.patch != "" && e.patch != last.patch {
		// Somebody else copied the file, or gave it its mode.
		sameMode := cmp.Or(last.Old.Mode, git.ModePlain) == cmp.Or(last.New.Mode, last.Old.Mode)
		sure = sure && (sameMode || e.before != last.Old.ID) && (e.path == last.Path || e.before != "")
	}
	for f := last; f != first.earlier; f = f.earlier {
		f.accounted = f.accounted || sure
		m.credit(f, chain...)
	}
}

func (m *matching) credit(f *file, edits ...*edit) {
	for _, e := range edits {
		f.credited, m.used[e] = append(f.credited, e), append(m.used[e], f)
	}
}

// creditRefusedTwins credits refused jobs that wrote the same. A second job doesn't clear their work by writing it again.
func (m *matching) creditRefusedTwins(ctx context.Context, f *file) error {
	keys := []string{f.patch}
	for _, e := range f.credited {
		keys = append(keys, version(e.path, e.after))
	}
	for _, key := range keys {
		for _, e := range m.candidates(f, key) {
			if !e.job.Refused() || slices.Contains(f.credited, e) || isEmpty(e.after) {
				continue
			}
			spent, err := m.isSpent(ctx, e, f)
			if err != nil {
				return err
			}
			if !spent {
				m.credit(f, e)
			}
		}
	}
	return nil
}

// matchPart looks for edits that make some of a file's change, where a person made the rest before or after them.
func (m *matching) matchPart(ctx context.Context, f *file) error {
	if len(f.credited) > 0 || f.Old.ID == f.New.ID {
		return nil
	}
	for _, v := range f.forms {
		for _, blob := range slices.Concat([]string{v.after}, v.parts) {
			if err := m.walkBack(ctx, f, v, blob); err != nil {
				return err
			}
		}
	}
	return m.creditRefusedTwins(ctx, f)
}

// walkBack credits the edits that led to a blob, as far back as they go.
func (m *matching) walkBack(ctx context.Context, f *file, v *form, blob string) error {
	for path := v.path; !f.hadBefore(blob); {
		var found *edit
		for _, e := range m.candidates(f, version(path, blob)) {
			if slices.Contains(f.credited, e) {
				return nil
			}
			fits, err := m.fits(ctx, e, f, v)
			if err != nil {
				return err
			}
			if fits {
				found = e
				break
			}
		}
		if found == nil {
			return nil
		}
		m.credit(f, found)
		path, blob = found.path, found.before
		if blob == "" {
			break
		}
		if !f.hadBefore(blob) {
			m.leads = append(m.leads, fileKey(path, blob))
		}
	}
	return nil
}

// hadBefore reports whether the branch had a version of the file before this change.
func (f *file) hadBefore(blob string) bool {
	for ; f != nil; f = f.earlier {
		if f.startsAt(blob) && blob != "" {
			return true
		}
	}
	return false
}

// fits reports whether an edit that explains only a part of a change may be in it. Its job must have begun on the
// same version of the file, or else a person who undoes merged work would arrive at what an old job wrote.
func (m *matching) fits(ctx context.Context, e *edit, f *file, v *form) (bool, error) {
	if e.before == e.after || len(m.used[e]) > 0 && !slices.ContainsFunc(m.used[e], func(g *file) bool { return g.node == f.node }) {
		return false, nil
	}
	began, known, err := m.entryAt(m.starts[e.job], e.path)
	if err != nil || known && e.path == v.path && began.ID != v.base && !f.hadBefore(began.ID) {
		return false, err
	}
	spent, err := m.isSpent(ctx, e, f)
	return !spent, err
}

// dropCoincidences takes back the credit of a job if all that matches is deletions and empty files, and it wrote more than that.
func (m *matching) dropCoincidences() {
	matched, telling := map[*record.Record]int64{}, map[*record.Record]bool{}
	for e := range m.used {
		matched[e.job]++
		telling[e.job] = telling[e.job] || !isEmpty(e.after) || m.onTree[e.job.Subject.HeadTree.Or("")]
	}
	for e, files := range maps.Clone(m.used) {
		if telling[e.job] || matched[e.job] >= e.job.Subject.FilesTouchedCount.Or(0) {
			continue
		}
		delete(m.used, e)
		for _, f := range files {
			f.credited, f.accounted = slices.DeleteFunc(f.credited, func(c *edit) bool { return c == e }), false
		}
	}
}

// leadFromJobs asks for the tests of each credited job's tree, and for the turn before any job that found work there already.
func (m *matching) leadFromJobs() {
	for e := range m.used {
		if tree, known := e.job.Subject.HeadTree.Get(); known {
			m.leads = append(m.leads, wire.TreeKey(tree))
		}
	}
	if len(m.unaccounted()) == 0 {
		return
	}
	patches := map[string]bool{}
	for _, n := range m.nodes {
		patches[n.wholePatch] = n.wholePatch != ""
	}
	inWork := map[*record.Record]bool{}
	for e := range m.used {
		inWork[e.job] = true
	}
	for _, job := range m.jobs {
		subject := job.Subject
		if !inWork[job] && !m.onTree[subject.HeadTree.Or("")] && !patches[subject.Patch.Or("")] {
			continue
		}
		if tree, known := subject.BaseTree.Get(); known && subject.EarlierFilesCount.Or(0) > 0 {
			m.leads = append(m.leads, wire.TreeKey(tree))
		}
	}
}

func (s *search) unaccounted() (files []*file) {
	for _, n := range s.nodes {
		for _, f := range n.files {
			if !f.accounted {
				files = append(files, f)
			}
		}
	}
	return files
}
