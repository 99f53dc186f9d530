package views

import (
	"context"
	"slices"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// Change returns the change that the record at seq reported, or that it is a link or a review of, and the records from which it
// was judged, the reporting one first. If repos are given, it leaves out what a token limited to them may not read, which can be
// a reporting link. It gives [ledger.ErrNotFound] unless there is such a change.
func (s *Store) Change(ctx context.Context, org string, seq int64, repos []string) (wire.ChangeDetail, []ledger.Sealed, error) {
	var detail wire.ChangeDetail
	var records []ledger.Sealed
	coverage, err := s.read(ctx, changesView, org, func(s *state) error {
		f := newChangeFold(ctx, s, s.length)
		row, reported := f.changeOf(seq)
		if row.Change.Kind == "" || !wire.Covers(repos, row.Change.Repo.String()) {
			f.fail(ledger.ErrNotFound)
			return f.err
		}
		evidence, index := f.gather(reported)
		if f.err != nil {
			return f.err
		}
		found := slices.DeleteFunc(index.found, func(r *Record) bool { return r == reported || r.Admin != nil })
		found = slices.Insert(found, 0, reported)
		records = f.within(repos, found)
		detail = wire.ChangeDetail{Change: rowOf(evidence, maxPageBytes).seenWithin(repos), Omitted: len(found) - len(records)}
		return f.err
	})
	detail.Coverage = coverage
	return detail, records, err
}

// changeOf returns the row of the change to which the record at seq belongs, or an empty one, and the record that reported it.
func (f *changeFold) changeOf(seq int64) (*changeRow, *Record) {
	if seq > f.through {
		return new(changeRow), nil
	}
	r := f.one(seq)
	if r.Forge == nil || r.Forge.Event == record.EventReview {
		id, _, number := subjectOf(r)
		pull := peek[pullSeqs](f, pullSeqsKey(id, number))
		seq = pull.FirstLink
		if len(pull.Merges) > 0 {
			seq = pull.Merges[0]
		}
		if seq == 0 {
			return new(changeRow), nil
		}
		r = f.one(seq)
	}
	if f.err != nil {
		return new(changeRow), nil
	}
	return peek[changeRow](f, key{rowsPart, placeOfRecord(r)}), r
}

// within returns the records that a token limited to repos may read. A link is read with its job.
func (f *changeFold) within(repos []string, records []*Record) (readable []ledger.Sealed) {
	jobs := map[string]bool{}
	for _, r := range slices.Backward(records) { // jobs are found after their links
		var repo record.Text
		switch {
		case len(repos) == 0:
		case r.Forge != nil:
			repo = r.Forge.Repo
		case r.Verdict != nil:
			repo = r.Verdict.Repo
		case r.Merge != nil:
			if jobs[r.Merge.JobID] {
				repo = changes.RepoOf(r.Merge.PRURL)
			}
		default:
			if job := f.keep(r.Sealed).Job; job != nil {
				repo, jobs[job.JobID] = job.Subject.Repo, wire.Covers(repos, job.Subject.Repo.Or(""))
			}
		}
		if wire.Covers(repos, repo.Or("")) {
			readable = append(readable, r.Sealed)
		}
	}
	slices.Reverse(readable)
	return readable
}
