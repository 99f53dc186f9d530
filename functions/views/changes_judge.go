package views

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/record"
)

// Bounds that keep items small.
const (
	maxRowBytes   = 32 << 10
	maxSigners    = 50
	maxMissing    = 500 // jobs in one item
	maxMissingFor = 20  // changes that wait for one job
)

// at returns the records at those seqs, each once and in order, or after an error none.
func (f *changeFold) at(seqs ...int64) (records []*Record) {
	seqs = slices.Compact(slices.Sorted(slices.Values(seqs)))
	unread := slices.DeleteFunc(slices.Clone(seqs), func(seq int64) bool { return f.records[seq] != nil })
	if f.err == nil && len(unread) > 0 {
		sealed, err := f.chains.At(f.ctx, f.org, unread...)
		f.fail(err)
		for _, s := range sealed {
			f.keep(s)
		}
	}
	if f.err != nil {
		return nil
	}
	for _, seq := range seqs {
		records = append(records, f.records[seq])
	}
	return records
}

// one is at for one record, which after an error is of no kind.
func (f *changeFold) one(seq int64) *Record {
	if records := f.at(seq); len(records) == 1 {
		return records[0]
	}
	return new(Record)
}

func (f *changeFold) keep(sealed ledger.Sealed) *Record {
	r, err := decodeRecord(sealed)
	f.fail(err)
	f.records[sealed.Seq] = &r
	return &r
}

// A changeIndex is the view as a [changes.Index], for the change at one place. It notes what was sought and found.
type changeIndex struct {
	*changeFold
	id    int64
	place string

	around           *moveWindow
	signers, missing []string
	found            []*Record
}

func (x *changeIndex) Pull(number string) (reviews []*record.Forge, links []*record.Merge) {
	pull := peek[pullSeqs](x.changeFold, pullSeqsKey(x.id, number))
	for _, r := range x.at(slices.Concat(pull.Reviews, pull.Links)...) {
		x.found = append(x.found, r)
		if r.Forge != nil {
			reviews = append(reviews, r.Forge)
		} else {
			links = append(links, r.Merge)
		}
	}
	return reviews, links
}

func (x *changeIndex) withKeys(sought []string) []*Record {
	keys := make([]key, len(sought))
	for i, text := range sought {
		keys[i] = seqsKey(text)
	}
	x.fail(x.load(x.ctx, keys...))
	var seqs []int64
	for _, k := range keys {
		seqs = append(seqs, *peek[seqList](x.changeFold, k)...)
	}
	return x.at(seqs...)
}

func (x *changeIndex) Verdicts(keys []string) (verdicts []*record.Verdict) {
	for _, r := range x.withKeys(keys) {
		if peek[repoName](x.changeFold, repoNameKey(r.Verdict.Repo.String())).Bearers.Bore(x.id, r.Seq) {
			verdicts, x.found = append(verdicts, r.Verdict), append(x.found, r)
		}
	}
	return verdicts
}

func (x *changeIndex) Jobs(ids []string) (jobs []*changes.Job) {
	var unread []string
	for _, id := range ids {
		if x.jobs[id] == nil {
			unread = append(unread, record.ExecutionID(id))
		}
	}
	if len(unread) > 0 && x.err == nil {
		accepted, err := x.chains.Records(x.ctx, x.org, unread...)
		x.fail(err)
		for _, id := range ids {
			if sealed := accepted[record.ExecutionID(id)].Sealed; sealed != nil && sealed.Seq <= x.through {
				x.jobs[id] = &Record{Sealed: *sealed}
			}
		}
	}
	for _, id := range ids {
		r := x.jobs[id]
		if r == nil {
			x.missing = append(x.missing, id)
			continue
		}
		job, err := changes.ReadJob(r.Body)
		x.fail(err)
		if err == nil {
			jobs, x.found = append(jobs, job), append(x.found, r)
		}
	}
	return jobs
}

func (x *changeIndex) Admin(keys []string) (links []*record.Admin) {
	for _, sought := range keys {
		x.signers = append(x.signers, nameHash(sought))
	}
	for _, r := range x.withKeys(keys) {
		links, x.found = append(links, r.Admin), append(x.found, r)
	}
	return links
}

func (x *changeIndex) Rules() (links []*record.Admin) {
	for _, r := range x.at(peek[changeRepo](x.changeFold, changeRepoKey(x.id)).Rules...) {
		links = append(links, r.Admin)
	}
	return links
}

func (x *changeIndex) Landed(commit string) bool {
	if x.around == nil {
		around := x.window(x.id, x.place)
		x.around = &around
	}
	return slices.ContainsFunc(x.around.moves, func(m *keptMove) bool {
		return record.Is(m.To, commit) || m.Push && record.Is(m.From, commit)
	})
}

func (x *changeIndex) FirstVerdict() *changes.Sealing {
	return peek[changeRepo](x.changeFold, changeRepoKey(x.id)).FirstVerdict
}

// placeOfRecord returns where the row of a forge record or a merge link lies, if it has one.
func placeOfRecord(r *Record) string {
	if r.Merge != nil {
		return placeOf(changes.TimeOf(r.Merge.MergedAt, r.Merge.Header), r.Seq)
	}
	return placeOf(changes.TimeOf(r.Forge.At, r.Forge.Header), r.Seq)
}

func (f *changeFold) gather(r *Record) (*changes.Evidence, *changeIndex) {
	id, _, number := subjectOf(r)
	index := &changeIndex{changeFold: f, id: id, place: placeOfRecord(r)}
	if r.Forge != nil && r.Forge.Event == record.EventPush {
		return &changes.Evidence{Event: r.Forge}, index
	}
	return changes.Gather(index, r.Forge, number), index
}

// judge writes the row of a merge, or of a pull request's first link.
func (f *changeFold) judge(seq int64) {
	r := f.one(seq)
	id, _, number := subjectOf(r)
	switch {
	case f.err != nil:
	case r.Merge != nil && len(peek[pullSeqs](f, pullSeqsKey(id, number)).Merges) > 0:
		f.setRow(placeOfRecord(r), nil)
		f.setSigns(id, placeOfRecord(r), func(signs *gapSigns) { signs.Queued = nil })
		f.awaitForLink(id, seq, nil)
	case r.Merge != nil || r.Forge.PullRequest.Or(record.PullRequest{}).ToDefault.Or(true):
		evidence, index := f.gather(r)
		if f.err == nil {
			f.keepJudged(evidence, index)
		}
	}
}

func (f *changeFold) keepJudged(evidence *changes.Evidence, index *changeIndex) {
	row := rowOf(evidence, maxRowBytes)
	row.RepoID = index.id
	row.Signers = slices.Compact(slices.Sorted(slices.Values(index.signers)))
	if len(row.Signers) > maxSigners {
		row.Signers, row.AnySigner = nil, true
	}
	f.fail(f.load(f.ctx, key{rowsPart, index.place}, key{signsPart, index.place}))
	f.setRow(index.place, row)
	var queued []changes.Sign
	if gap, found := evidence.QueueGap(); found {
		queued = []changes.Sign{{Gap: gap}}
	}
	f.setSigns(index.id, index.place, func(signs *gapSigns) { signs.Queued = queued })
	if evidence.Event == nil {
		f.awaitForLink(index.id, row.Change.Seq, awaitedOf(evidence.Landed))
	} else if index.around != nil {
		f.await(index.around, index.place, awaitedOf(evidence.Landed))
	}
	for _, id := range index.missing {
		f.awaitJob(nameHash(id), row.Change.Seq)
	}
}

// awaitJob has a change judged again when a job comes. Past the bounds, the change keeps its exception.
func (f *changeFold) awaitJob(hash string, seq int64) {
	missing := *peek[missingJobs](f, missingKey(hash))
	if len(missing) >= maxMissing || len(missing[hash]) >= maxMissingFor || slices.Contains(missing[hash], seq) {
		return
	}
	if missing == nil {
		missing = missingJobs{}
	}
	missing[hash] = append(missing[hash], seq)
	*amend[missingJobs](f, missingKey(hash)) = missing
}

func sizeOf(value any) int {
	text, _ := json.Marshal(value) // what can't be written fails the commit
	return len(text)
}

// shortened halves a change's lists and reasons until it fits in size. Its exceptions and traits stay.
func shortened(c changes.Change, size int) changes.Change {
	for most := 512; most > 0 && sizeOf(c) > size; most /= 2 {
		c.Shortened = true
		for _, list := range []*[]string{&c.Jobs, &c.Agents, &c.Models, &c.Approvers, &c.Objectors} {
			*list = (*list)[:min(len(*list), most)]
		}
		for code, reason := range c.Reasons {
			c.Reasons[code] = string([]rune(reason)[:min(len([]rune(reason)), max(most, 200))])
		}
	}
	return c
}

// setRow replaces the row at a place, or with nil removes it, and keeps the tallies in step.
func (f *changeFold) setRow(place string, row *changeRow) {
	k := key{rowsPart, place}
	old := peek[changeRow](f, k)
	if old.Change.Kind != "" {
		if row != nil && sameJSON(old, row) {
			return
		}
		f.tally(place, old, -1)
		f.remove(k)
	}
	if row != nil {
		f.tally(place, row, 1)
		*amend[changeRow](f, k) = *row
	}
}

func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a, json.Deterministic(true))
	second, _ := json.Marshal(b, json.Deterministic(true))
	return slices.Equal(first, second)
}

func (f *changeFold) tally(place string, row *changeRow, n int) {
	hour, traits := hourOfPlace(place), traitsOf(&row.Change)
	for _, part := range []string{daysPart, row.scope().part()} {
		tally := amend[changeTally](f, key{part, dayOfPlace(place)})
		if *tally == nil {
			*tally = changeTally{}
		}
		if (*tally)[hour] == nil {
			(*tally)[hour] = map[changeTraits]int{}
		}
		(*tally)[hour][traits] += n
		maps.DeleteFunc((*tally)[hour], func(_ changeTraits, count int) bool { return count == 0 })
	}
}
