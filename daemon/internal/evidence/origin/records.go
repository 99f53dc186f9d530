package origin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxListed is the most records of one tree or commit that are read.
const maxListed = 10_000

// An edit is what one job did to one file. The blob "" is no file.
type edit struct {
	job           *record.Record
	path          string
	before, after string
	patch         string
	uncertain     bool
}

// version names a file's content wherever it is, so that it outlives a rename. A file with none has only its path.
func version(path, blob string) string {
	if isEmpty(blob) {
		return blob + "\x00" + path
	}
	return blob
}

func fileKey(path, id string) wire.Key { return wire.FileKey(record.QuotePath(path), id) }

// exactKeys are those of the range as it is.
func (s *search) exactKeys() (keys []wire.Key) {
	for _, n := range s.nodes {
		keys = append(keys, wire.CommitKey(n.ID), wire.TreeKey(n.Tree))
		if len(n.Parents) > 0 {
			keys = append(keys, wire.StartKey(n.Parents[0]))
		}
		for _, patch := range []string{n.patch, n.wholePatch} {
			if patch != "" {
				keys = append(keys, wire.PatchKey(patch))
			}
		}
		for _, f := range n.files {
			if f.Old.ID == "" && !isEmpty(f.New.ID) { // refused work may have been moved here
				keys = append(keys, wire.FileKey(wire.AnyPath, f.New.ID))
			}
			// The old blob finds refused work that was edited before it was committed.
			for _, id := range []string{f.New.ID, f.patch, f.Old.ID} {
				if id != "" {
					keys = append(keys, fileKey(f.Path, id))
				}
			}
		}
	}
	return keys
}

// wasCut reports whether records that have a file's change were left out. Very many jobs may add the same empty file.
func (s *search) wasCut(f *file) bool {
	if f.Old.ID == "" && isEmpty(f.New.ID) {
		return false
	}
	return s.cut[fileKey(f.Path, f.patch)] || s.cut[wire.PatchKey(f.node.patch)] ||
		slices.ContainsFunc(f.forms, func(v *form) bool { return s.cut[fileKey(v.path, v.after)] })
}

// find adds the jobs that hold any of the keys.
func (s *search) find(ctx context.Context, keys []wire.Key) error {
	keys = slices.DeleteFunc(keys, func(key wire.Key) bool { return s.asked[key] })
	for _, key := range keys {
		s.asked[key] = true
	}
	texts, cut, err := s.API.Find(ctx, keys)
	if err != nil {
		return fmt.Errorf("can't look for the commits' records: %w", err)
	}
	for _, text := range texts {
		if err := s.add(ctx, text); err != nil {
			return err
		}
	}
	for _, key := range cut {
		s.cut[key] = true
		tree, isTree := strings.CutPrefix(string(key), string(wire.TreeKey("")))
		if !isTree {
			s.notef("over %d records have one of this work's files, diffs or commits, and the older ones were not read", wire.MaxPerKey)
		} else if err := s.listTree(ctx, tree); err != nil {
			return err
		}
	}
	return nil
}

// listTree adds every job of a tree, so that a flood of newer ones can't hide a failure.
func (s *search) listTree(ctx context.Context, tree string) error {
	n := 0
	for text, err := range s.API.List(ctx, client.Filter{Tree: tree}) {
		n++
		if err == nil && n > maxListed {
			err = fmt.Errorf("the control plane lists more than %d records for tree %s, and any of them could speak against it", maxListed, tree)
		}
		if err == nil {
			err = s.add(ctx, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add takes in a record, if it is of a job in this repository.
func (s *search) add(ctx context.Context, text []byte) error {
	var listed struct {
		Ver     string `json:"ver"`
		JobID   string `json:"job_id"`
		Subject struct {
			Repo string `json:"repo"`
		} `json:"subject"`
	}
	if err := json.Unmarshal(text, &listed); err != nil {
		return fmt.Errorf("the control plane sent a record that can't be read: %w", err)
	}
	if listed.Ver == record.VerVerdict {
		return s.addVerdict(ctx, text)
	}
	if listed.Ver != record.VerExecution || s.jobs[listed.JobID] != nil || !s.isRepo(listed.Subject.Repo) {
		return nil
	}
	job, err := s.readJob(ctx, text)
	if err != nil {
		return fmt.Errorf("the record of job %.128q bears on this work, and doesn't verify under the pinned keys: %w", listed.JobID, err)
	}
	s.jobs[job.JobID] = job
	s.starts[job], err = s.startOf(job)
	if err != nil {
		return err
	}
	edits, err := s.editsOf(job)
	for _, e := range edits {
		s.edits[version(e.path, e.after)] = append(s.edits[version(e.path, e.after)], e)
		if e.patch != "" {
			s.edits[e.patch] = append(s.edits[e.patch], e)
		}
	}
	return err
}

// isRepo also takes the names that an earlier release recorded, such as a forge's ssh host.
func (s *search) isRepo(name string) bool {
	return slices.ContainsFunc(s.Repos, func(repo string) bool {
		return record.SameName(name, cmp.Or(repo, record.Unknown)) || repo != "" && record.SameName(record.RepoName(name), repo)
	})
}

func (s *search) editsOf(job *record.Record) (edits []*edit, err error) {
	if job.WroteNothing() {
		return nil, nil
	}
	listed := map[string]bool{}
	for _, c := range job.Subject.Changes.Or(nil) {
		path := record.UnquotePath(c.Path)
		listed[path] = true
		edits = append(edits, &edit{
			job: job, path: path, before: c.OldBlob.Or(""), after: c.Blob.Or(""), patch: c.Patch.Or(""), uncertain: c.Uncertain.Or(false),
		})
	}
	if listsAll(job) {
		return edits, nil
	}
	rest, err := s.editsFromGit(job)
	return append(edits, slices.DeleteFunc(rest, func(e *edit) bool { return listed[e.path] })...), err
}

// editsFromGit stands in for a list of changes that is cut or absent, if the clone has the job's first and last trees.
func (s *search) editsFromGit(job *record.Record) (edits []*edit, err error) {
	subject := job.Subject
	from, hasFrom, fromErr := s.treeOf(cmp.Or(subject.BaseTree, subject.BaseCommit).Or(""))
	to, hasTo, toErr := s.treeOf(subject.HeadTree.Or(""))
	if !hasFrom || !hasTo {
		return nil, cmp.Or(fromErr, toErr)
	}
	changes, err := from.Diff(to)
	named := map[string]bool{}
	for _, path := range subject.FilesTouched.Or(nil) {
		named[record.UnquotePath(path)] = true
	}
	// The trees also differ in what a rebase or another session brought in, which the count leaves out.
	allOwn := record.Is(subject.FilesTouchedCount, int64(len(changes)))
	namesAll := record.Is(subject.FilesTouchedCount, int64(len(named)))
	for _, c := range changes {
		if own := allOwn || named[c.Path]; own || !namesAll {
			edits = append(edits, &edit{job: job, path: c.Path, before: c.Old.ID, after: c.New.ID, uncertain: !own || subject.Overlaps.IsKnown()})
		}
	}
	return edits, err
}

func listsAll(job *record.Record) bool {
	changes, listed := job.Subject.Changes.Get()
	return listed && record.Is(job.Subject.FilesTouchedCount, int64(len(changes)))
}
