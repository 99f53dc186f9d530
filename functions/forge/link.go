package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
)

// link appends a link for each job that a merge delivers and that has none. It
// reports whether all are sealed; a job that isn't sealed yet has no hash to name.
func (m *Matcher) link(ctx context.Context, id pullID) (complete bool, failure error) {
	items, err := m.table.Get(ctx, id.mergedKey())
	item, kept := items[id.mergedKey()]
	if err != nil || !kept {
		return err == nil, err
	}
	var pr PullRequest
	if json.Unmarshal(item.Data, &pr) != nil || pr.check() != nil {
		return false, fmt.Errorf("the stored merge %s is damaged; have GitHub redeliver it", id)
	}
	merge, err := m.matchOf(ctx, id, pr, item.Expires)
	if err != nil {
		return false, err
	}
	complete = true
	for _, lookup := range merge.lookups() {
		for recordIDs, err := range m.ledger.Accepted(ctx, id.org, lookup) {
			sealed := false
			if err == nil {
				sealed, err = m.linkJobs(ctx, id, merge, recordIDs)
			}
			complete, failure = complete && sealed, cmp.Or(failure, err)
		}
	}
	return complete, failure
}

// linkJobs is link for some of the records that name the pull request or a commit of it.
func (m *Matcher) linkJobs(ctx context.Context, id pullID, pr match, recordIDs []string) (complete bool, err error) {
	unlinked, err := m.unlinked(ctx, id, recordIDs)
	if err != nil || len(unlinked) == 0 {
		return err == nil, err
	}
	jobs, err := m.ledger.Records(ctx, id.org, unlinked...)
	if err != nil {
		return false, err
	}
	reviews, err := m.standing(ctx, id, pr.MergedAt)
	if err != nil {
		return false, err
	}

	complete = true
	var entries []ledger.Entry
	for _, recordID := range slices.Backward(unlinked) {
		var r record.Record
		sealed := jobs[recordID].Sealed
		if sealed == nil || json.Unmarshal(sealed.Body, &r) != nil {
			complete = false
			continue
		}
		delivered, err := m.delivers(ctx, pr, &r)
		if err != nil {
			return false, err
		}
		if delivered {
			entry, err := ledger.Merge(pr.linkTo(&r, sealed.Hash, approvals(reviews)), r.Subject.Repo.Or(pr.Repo))
			if err != nil {
				return false, err
			}
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return complete, nil
	}
	for _, result := range m.ledger.Append(ctx, id.org, entries...) {
		// A conflict is this very link, made by another from the reviews that it saw.
		complete = complete && result.Sealed != nil
		if !errors.Is(result.Err, ledger.ErrConflict) && result.Err != nil {
			err = result.Err
		}
	}
	return complete, err
}

// unlinked returns those of the records that are jobs with no sealed link to the pull request.
func (m *Matcher) unlinked(ctx context.Context, id pullID, recordIDs []string) (jobs []string, err error) {
	var linkIDs []string
	for _, recordID := range recordIDs {
		if job, ok := strings.CutPrefix(recordID, record.ExecutionID("")); ok {
			jobs, linkIDs = append(jobs, recordID), append(linkIDs, record.MergeID(job, id.repoID, id.number))
		}
	}
	if len(jobs) == 0 {
		return nil, nil
	}
	links, err := m.ledger.Records(ctx, id.org, linkIDs...)
	left := jobs[:0]
	for i, job := range jobs {
		if links[linkIDs[i]].Sealed == nil {
			left = append(left, job)
		}
	}
	return left, err
}

func (pr PullRequest) linkTo(r *record.Record, hash string, reviews record.Fact[[]record.Review]) record.Merge {
	link := record.Merge{
		Header: record.Header{Ver: record.VerMerge, RecordID: record.MergeID(r.JobID, pr.RepoID, pr.Number), OrgID: r.OrgID},
		JobID:  r.JobID, OriginalRecordID: r.RecordID, OriginalRecordHash: hash,
		PRURL: record.Known(pr.URL), RepoID: record.Known(pr.RepoID), BaseRef: record.Known(pr.BaseRef),
		ApprovedBy: login(pr.MergedBy), MergedAt: record.Known(pr.MergedAt),
		MergeCommit: record.Known(pr.MergeCommit), MergedHead: record.Known(pr.Head), Reviews: reviews,
	}
	if attested, ok := r.Subject.HeadCommit.Get(); ok && pr.Head != "" {
		link.HeadMatches = record.Known(attested == pr.Head)
	}
	return link
}
