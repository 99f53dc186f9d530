package mergegate

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxSearchedFiles is the most files by which refused work is looked up. With more, listing all of it is cheaper.
const maxSearchedFiles = 5_000

// A walk finds the jobs of a lineage. It asks about every tree and file that it knows of at once,
// and again only for the earlier ones to which the answers point.
type walk struct {
	*lineage
	terms Terms
	// began is the commit before the work, or "".
	began string

	// trees are the work's, of which the first askedTrees have been looked up.
	trees      []string
	askedTrees int
	// keys has every file key that was met, and unasked those that are still to be looked up.
	keys    map[wire.Key]bool
	unasked []wire.Key
	// paths are the files that the work changes.
	paths map[string]bool
	// met are the jobs that came, less those that are known to have ended on one of trees.
	met []*record.Record
	// ended and edited name the jobs, and the jobs' files, that the lineage has.
	ended  map[string]bool
	edited map[[2]string]bool
}

// findJobs gives a lineage that has its commits' steps the jobs on those trees, and the refused ones that may have written its files.
func (g Gate) findJobs(ctx context.Context, l *lineage, began string, trees []string) error {
	w := &walk{
		lineage: l, terms: g.Terms, began: began, trees: trees,
		keys: map[wire.Key]bool{}, paths: map[string]bool{}, ended: map[string]bool{}, edited: map[[2]string]bool{},
	}
	whole := w.wantFiles(ctx)
	own, err := g.ofTree(ctx, trees[0])
	if err != nil {
		return err
	}
	w.met, w.askedTrees = slices.Concat(own, l.known), 1
	for round := 0; ; round++ {
		if err := w.takeIn(ctx); err != nil {
			return err
		}
		next := w.trees[w.askedTrees:min(len(w.trees), maxLineage)]
		if len(next)+len(w.unasked) == 0 || round == maxLineage {
			l.cut = l.cut || len(w.trees) > maxLineage || round == maxLineage
			break
		}
		jobs, all, err := g.search(ctx, next, w.unasked)
		if err != nil {
			return err
		}
		w.met, w.askedTrees, w.unasked = newestFirst(append(w.met, jobs...)), w.askedTrees+len(next), nil
		whole = whole && all
	}
	if !whole || l.cut {
		refused, err := g.asked.refused()
		if err != nil {
			return err
		}
		w.met = append(w.met, refused...)
	}
	l.jobs = newestFirst(l.jobs)
	l.refused = slices.DeleteFunc(newestFirst(w.met), func(r *record.Record) bool { return !r.Refused() || !g.Terms.isOwn(r) })
	return nil
}

// wantFiles notes the keys of each version that the commits give a file. It returns false if it can't.
func (w *walk) wantFiles(ctx context.Context) bool {
	paths := git.Paths(w.changes)
	if w.start.ID == "" { // a deletion then shows only in the steps
		paths = slices.Sorted(maps.Keys(w.edits))
	}
	if len(paths) > maxSearchedFiles {
		return false
	}
	for _, path := range paths {
		// A partial clone lacks the blobs, which matters only if a refused job touched that file.
		if err := w.findPatches(ctx, path); err != nil {
			return false
		}
		w.paths[path] = true
		for _, e := range w.edits[path] {
			w.want(path, e.before, e.after, e.patch)
			w.want(wire.AnyPath, e.after)
		}
	}
	return true
}

func (w *walk) want(path string, ids ...string) {
	for _, id := range ids {
		if key := wire.FileKey(record.QuotePath(path), id); id != "" && !w.keys[key] {
			w.keys[key], w.unasked = true, append(w.unasked, key)
		}
	}
}

// takeIn adds the jobs that belong to the lineage, until one more would lead to no other.
func (w *walk) takeIn(ctx context.Context) error {
	for before := -1; before != len(w.ended)+len(w.edited); {
		before = len(w.ended) + len(w.edited)
		for _, r := range w.met {
			onTree := slices.Contains(w.trees, r.Subject.HeadTree.Or(""))
			if onTree && !w.ended[r.JobID] {
				if err := w.takeJob(ctx, r); err != nil {
					return err
				}
			}
			for _, c := range r.Subject.Changes.Or(nil) {
				if !w.edited[[2]string{r.JobID, c.Path}] && (onTree || w.terms.isOwn(r) && w.leadsHere(c)) {
					w.takeEdit(r, c)
				}
			}
		}
		w.met = slices.DeleteFunc(w.met, func(r *record.Record) bool { return w.ended[r.JobID] })
	}
	return nil
}

// takeJob adds a job that ended on one of the work's trees, and the tree on which it began.
func (w *walk) takeJob(ctx context.Context, r *record.Record) error {
	w.ended[r.JobID], w.jobs = true, append(w.jobs, r)
	earlier := r.Subject.BaseTree.Or("")
	if !record.IsObjectID(earlier) || earlier == w.start.ID || slices.Contains(w.trees, earlier) {
		return nil
	}
	first, err := w.beganOn(ctx, r, w.began)
	if !first {
		w.trees = append(w.trees, earlier)
	}
	return err
}

// leadsHere reports whether a change made a version that the work gave the file, or went through.
func (w *walk) leadsHere(c record.Change) bool {
	path := record.UnquotePath(c.Path)
	if first, err := w.start.Entry(path); !w.paths[path] || err == nil && record.Is(c.Blob, first.ID) {
		return false
	}
	return slices.ContainsFunc(w.edits[path], func(e *edit) bool {
		return record.Is(c.Blob, e.after) || record.Is(c.Blob, e.before) && e.unreviewed || record.Is(c.Patch, e.patch)
	})
}

// takeEdit adds one file of a job. Only a version that the job found already changed is followed further,
// since a reviewed one leads through the file's whole history.
func (w *walk) takeEdit(r *record.Record, c record.Change) {
	path, earlier := record.UnquotePath(c.Path), r.Subject.EarlierFiles.Or(nil)
	e := &edit{before: c.OldBlob.Or(""), after: c.Blob.Or(""), patch: c.Patch.Or("")}
	e.unreviewed = slices.Contains(earlier, c.Path) || r.Subject.EarlierFilesCount.Or(0) > int64(len(earlier))
	w.edited[[2]string{r.JobID, c.Path}], w.edits[path] = true, append(w.edits[path], e)
	if e.unreviewed && w.paths[path] {
		w.want(path, e.before)
	}
}
