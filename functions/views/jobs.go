package views

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/search"
)

// The jobs view cuts the chain into blocks of 64 seqs, and those into segments of 64 blocks.
// A segment's index says which of its blocks may hold a term, so a search reads few of them.
//
//	part     SK                data
//	rows     block             jobBlock
//	spans    segment           jobSpans
//	terms    segment#shard     jobTerms
var jobsView = &view{name: "jobs.1", fold: foldJobs}

const (
	blockSeqs     = 64
	segmentBlocks = 64 // the bits of a blockSet
	termShards    = 16
	// listedMerges is how many of a job's merges a list shows. Its bundle has the others.
	listedMerges = 8
)

type (
	jobRow struct {
		search.Entry
		Seq    int64   `json:"seq"`
		Merges []int64 `json:"merges,omitempty"`
		// Bytes is the size of the job's record and those merges.
		Bytes int `json:"bytes"`
	}
	// A jobBlock is in order of seq.
	jobBlock []jobRow
	// jobSpans has the earliest and the latest sealing time in each block that holds a job. Clocks can run backwards.
	jobSpans map[int64][2]int64
	// jobTerms is keyed by a part of each term, which bounds it. Terms that share a key only cost a read.
	jobTerms map[uint16]blockSet
	blockSet uint64
)

func blockKey(block int64) key   { return key{"rows", fmt.Sprint(block)} }
func spansKey(segment int64) key { return key{"spans", fmt.Sprint(segment)} }

func termsKey(segment int64, t search.Term) key {
	return key{"terms", fmt.Sprintf("%d#%d", segment, t%termShards)}
}

func termSlot(t search.Term) uint16 { return uint16(t / termShards % (1 << 13)) }
func bitOf(block int64) blockSet    { return 1 << (block % segmentBlocks) }

func foldJobs(ctx context.Context, s *state, records []Record) error {
	merged, err := mergedJobs(ctx, s, records)
	if err != nil {
		return err
	}
	touched := map[int64]bool{}
	for _, r := range records {
		if r.Job != nil {
			touched[r.Seq/blockSeqs] = true
		}
	}
	for _, found := range merged {
		if found.Sealed != nil {
			touched[found.Sealed.Seq/blockSeqs] = true
		}
	}
	var keys []key
	for block := range touched {
		keys = append(keys, blockKey(block), spansKey(block/segmentBlocks))
		for shard := range search.Term(termShards) {
			keys = append(keys, termsKey(block/segmentBlocks, shard))
		}
	}
	if err := s.load(ctx, keys...); err != nil {
		return err
	}
	for _, r := range records {
		switch {
		case r.Job != nil:
			err = listJob(ctx, s, r)
		case r.Merge != nil && merged[r.Merge.OriginalRecordID].Sealed != nil:
			err = listMerge(ctx, s, r, merged[r.Merge.OriginalRecordID].Sealed.Seq)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mergedJobs finds the jobs that the merge links name, since a link doesn't give its job's seq.
func mergedJobs(ctx context.Context, s *state, records []Record) (map[string]ledger.Found, error) {
	var ids []string
	for _, r := range records {
		if r.Merge != nil {
			ids = append(ids, r.Merge.OriginalRecordID)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	return s.chains.Records(ctx, s.org, ids...)
}

func listJob(ctx context.Context, s *state, r Record) error {
	block, row := r.Seq/blockSeqs, jobRow{Entry: search.EntryOf(r.Job), Seq: r.Seq, Bytes: len(r.Body)}
	rows, err := edit[jobBlock](ctx, s, blockKey(block))
	if err != nil {
		return err
	}
	*rows = append(*rows, row)
	spans, err := edit[jobSpans](ctx, s, spansKey(block/segmentBlocks))
	if err != nil {
		return err
	}
	if *spans == nil {
		*spans = jobSpans{}
	}
	span, begun := (*spans)[block]
	if !begun {
		span = [2]int64{row.At, row.At}
	}
	(*spans)[block] = [2]int64{min(span[0], row.At), max(span[1], row.At)}
	return indexTerms(ctx, s, block, row.Terms)
}

func listMerge(ctx context.Context, s *state, r Record, jobSeq int64) error {
	rows, err := edit[jobBlock](ctx, s, blockKey(jobSeq/blockSeqs))
	if err != nil {
		return err
	}
	at := slices.IndexFunc(*rows, func(row jobRow) bool { return row.Seq == jobSeq })
	if at < 0 || len((*rows)[at].Merges) == listedMerges {
		return nil
	}
	row := &(*rows)[at]
	row.Merged(r.Merge)
	row.Merges = append(row.Merges, r.Seq)
	row.Bytes += len(r.Body)
	return indexTerms(ctx, s, jobSeq/blockSeqs, row.Terms)
}

// indexTerms edits only the shards that gain by it, since most of a job's terms are also its neighbours'.
func indexTerms(ctx context.Context, s *state, block int64, terms []search.Term) error {
	for _, t := range terms {
		held, err := blocksWith(ctx, s, block/segmentBlocks, t)
		if err != nil {
			return err
		}
		if held&bitOf(block) != 0 {
			continue
		}
		shard, err := edit[jobTerms](ctx, s, termsKey(block/segmentBlocks, t))
		if err != nil {
			return err
		}
		if *shard == nil {
			*shard = jobTerms{}
		}
		(*shard)[termSlot(t)] |= bitOf(block)
	}
	return nil
}

func blocksWith(ctx context.Context, s *state, segment int64, t search.Term) (blockSet, error) {
	shard, err := get[jobTerms](ctx, s, termsKey(segment, t))
	if shard == nil {
		return 0, err
	}
	return (*shard)[termSlot(t)], nil
}
