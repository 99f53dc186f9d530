package views

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/search"
	"github.com/countersign/countersign/shared/wire"
)

// One search stops, with a cursor, once it has read about this much.
const (
	searchedBlocks     = 128
	searchedIndexItems = 1024
	// A pull request's verdict is sought in this many pages of its newest records.
	pullPages, pullPage = 8, 32
	// listedBytes keeps an answer inside Lambda's limit, even with every byte escaped.
	listedBytes = 2500 << 10
)

// A JobQuery selects a page of jobs.
type JobQuery struct {
	search.Query
	// Host and Repos, unless empty, are all that the caller may read.
	Host  string
	Repos []string
	// Before, unless 0, is a seq that all the jobs come before.
	Before int64
	Limit  int
}

// A JobPage is a [wire.Jobs].
type JobPage struct {
	Jobs, Merges, Verdicts []ledger.Sealed
	wire.JobSearch
}

// Jobs returns the newest jobs that q selects. Its cost has a bound that doesn't grow with the chain.
func (s *Store) Jobs(ctx context.Context, org string, q JobQuery) (JobPage, error) {
	verdict, err := s.newestVerdict(ctx, org, q)
	if err != nil {
		return JobPage{}, err
	}
	var verdicts []ledger.Sealed
	if verdict != nil {
		q.Query, verdicts = q.Judged(verdict.Verdict), []ledger.Sealed{verdict.Sealed}
	}
	var found *jobSearch
	coverage, err := s.read(ctx, jobsView, org, func(state *state) (err error) {
		found, err = findJobs(ctx, state, q, state.length)
		return err
	})
	if err != nil {
		return JobPage{}, err
	}
	var jobs, merges []int64
	for _, row := range found.rows {
		jobs, merges = append(jobs, row.Seq), append(merges, row.Merges...)
	}
	records, err := s.chains.At(ctx, org, slices.Concat(jobs, merges)...)
	if err != nil {
		return JobPage{}, err
	}
	found.Coverage = coverage
	return JobPage{records[:len(jobs)], records[len(jobs):], verdicts, found.JobSearch}, nil
}

// newestVerdict returns the one on the pull request that q names, or nil. A host's token reads no other host's verdicts.
func (s *Store) newestVerdict(ctx context.Context, org string, q JobQuery) (*Record, error) {
	if q.Pull() == "" || q.Host != "" {
		return nil, nil
	}
	ofPull := ledger.Query{By: ledger.ByPR(q.Pull()), Repos: q.Repos, Descending: true, Limit: pullPage}
	for range pullPages {
		page, err := s.chains.Page(ctx, org, ofPull)
		if err != nil {
			return nil, err
		}
		for _, sealed := range page.Records {
			r, err := decodeRecord(sealed)
			if err != nil || r.Verdict != nil && r.Verdict.FromGateFleet() {
				return &r, err
			}
		}
		if page.Next == 0 {
			break
		}
		ofPull.Cursor = page.Next
	}
	return nil, nil
}

// findJobs takes a lone word for a name if any job has that name, whatever the page and the other filters.
func findJobs(ctx context.Context, s *state, q JobQuery, length int64) (*jobSearch, error) {
	if whole, alone, ok := q.AsName(); ok {
		probe := newJobSearch(s, JobQuery{Query: alone, Host: q.Host, Repos: q.Repos, Limit: 1}, length)
		if err := probe.run(ctx); err != nil {
			return nil, err
		}
		if len(probe.rows) > 0 {
			q.Query = whole
		}
	}
	found := newJobSearch(s, q, length)
	return found, found.run(ctx)
}

// A jobSearch walks the jobs view from the newest job back.
type jobSearch struct {
	state *state
	JobQuery
	wire.JobSearch
	visible, matches func(*search.Entry) bool

	rows                      []jobRow
	bytes, blocks, indexItems int
}

func newJobSearch(s *state, q JobQuery, length int64) *jobSearch {
	if q.Before == 0 || q.Before > length {
		q.Before = length + 1
	}
	q.Query = q.Within(q.Host, q.Repos)
	return &jobSearch{state: s, JobQuery: q, visible: search.Everything().Within(q.Host, q.Repos).Matcher(), matches: q.Matcher()}
}

// run reads in growing steps, so that a common search reads little and a rare one makes few calls.
func (j *jobSearch) run(ctx context.Context) error {
	newest := (j.Before - 1) / blockSeqs / segmentBlocks
	// A step asks for a span and at most every shard of each segment.
	longest := int64(searchedIndexItems / 4 / (1 + min(len(slices.Concat(j.Needs()...)), termShards)))
	for step := int64(1); newest >= 0; step = min(4*step, longest) {
		if j.indexItems >= searchedIndexItems {
			j.stopBefore((newest + 1) * segmentBlocks * blockSeqs)
			return nil
		}
		blocks, err := j.candidates(ctx, newest, max(newest-step+1, 0))
		if err == nil {
			err = j.scan(ctx, blocks)
		}
		if err != nil || j.Next != nil {
			return err
		}
		newest -= step
	}
	return nil
}

func (j *jobSearch) stopBefore(seq int64) { j.Next = &seq }

func (j *jobSearch) loadIndex(ctx context.Context, keys []key) error {
	before := len(j.state.stored)
	err := j.state.load(ctx, keys...)
	j.indexItems += len(j.state.stored) - before
	return err
}

// candidates returns the blocks of those segments that may hold a match, newest first.
func (j *jobSearch) candidates(ctx context.Context, newest, oldest int64) ([]int64, error) {
	blocks, err := j.inPeriod(ctx, newest, oldest)
	if err != nil {
		return nil, err
	}
	var segments []int64
	for _, block := range blocks {
		segments = append(segments, block/segmentBlocks)
	}
	segments = slices.Compact(segments)
	var keys []key
	for _, segment := range segments {
		for _, t := range slices.Concat(j.Needs()...) {
			keys = append(keys, termsKey(segment, t))
		}
	}
	if err := j.loadIndex(ctx, keys); err != nil {
		return nil, err
	}
	for _, anyOf := range j.Needs() {
		held := map[int64]blockSet{}
		for _, segment := range segments {
			for _, t := range anyOf {
				with, err := blocksWith(ctx, j.state, segment, t)
				if err != nil {
					return nil, err
				}
				held[segment] |= with
			}
		}
		blocks = slices.DeleteFunc(blocks, func(block int64) bool { return held[block/segmentBlocks]&bitOf(block) == 0 })
	}
	return blocks, nil
}

func (j *jobSearch) inPeriod(ctx context.Context, newest, oldest int64) (blocks []int64, err error) {
	var keys []key
	for segment := oldest; segment <= newest; segment++ {
		keys = append(keys, spansKey(segment))
	}
	if err := j.loadIndex(ctx, keys); err != nil {
		return nil, err
	}
	for _, k := range keys {
		spans, err := get[jobSpans](ctx, j.state, k)
		if err != nil {
			return nil, err
		}
		if spans == nil {
			continue
		}
		for block, span := range *spans {
			if block*blockSeqs < j.Before && j.Overlaps(span[0], span[1]) {
				blocks = append(blocks, block)
			}
		}
	}
	slices.Sort(blocks)
	slices.Reverse(blocks)
	return blocks, nil
}

func (j *jobSearch) scan(ctx context.Context, blocks []int64) error {
	for len(blocks) > 0 && j.Next == nil {
		if j.blocks == searchedBlocks {
			j.stopBefore((blocks[0] + 1) * blockSeqs)
			return nil
		}
		keys := make([]key, min(len(blocks), 4+j.blocks, searchedBlocks-j.blocks))
		for i := range keys {
			keys[i] = blockKey(blocks[i])
		}
		if err := j.state.load(ctx, keys...); err != nil {
			return err
		}
		for _, k := range keys {
			rows, err := get[jobBlock](ctx, j.state, k)
			if err != nil {
				return err
			}
			if rows != nil && j.Next == nil {
				j.take(*rows)
			}
		}
		blocks = blocks[len(keys):]
		j.blocks += len(keys)
	}
	return nil
}

// take ends a full page only at a further match, so that its cursor leads to one.
func (j *jobSearch) take(rows jobBlock) {
	for _, row := range slices.Backward(rows) {
		if row.Seq >= j.Before || !j.visible(&row.Entry) {
			continue
		}
		if j.matches(&row.Entry) {
			if len(j.rows) >= j.Limit || len(j.rows) > 0 && j.bytes+row.Bytes > listedBytes {
				j.stopBefore(row.Seq + 1)
				return
			}
			j.rows = append(j.rows, row)
			j.bytes += row.Bytes
		}
		j.Searched++
		j.SearchedTo = record.Timestamp(time.UnixMilli(row.At))
	}
}
