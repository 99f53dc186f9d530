package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/record"
)

// maxMatches is the most records that one URL or commit is matched against.
const maxMatches = 1000

// link appends a link for each job that a merge delivers and that has none. It
// reports whether all are sealed; a job that isn't sealed yet has no hash to name.
func (m *Matcher) link(ctx context.Context, id pullID) (complete bool, err error) {
	items, err := m.table.Get(ctx, id.mergedKey())
	item := items[id.mergedKey()]
	if err != nil || !live(item) {
		return err == nil, err
	}
	var pr PullRequest
	if json.Unmarshal(item.Data, &pr) != nil || pr.check() != nil {
		return false, fmt.Errorf("the stored merge %s is damaged; have GitHub redeliver it", id)
	}
	jobs, err := m.candidates(ctx, id.org, pr)
	if err != nil || len(jobs) == 0 {
		return err == nil, err
	}
	reviews, err := m.approvals(ctx, id)
	if err != nil {
		return false, err
	}

	complete = true
	var entries []ledger.Entry
	for _, job := range jobs {
		linked, err := m.ledger.Record(ctx, id.org, record.MergeID(job, pr.RepoID, pr.Number))
		if err == nil && linked.Sealed != nil {
			continue
		}
		found, err := m.ledger.Record(ctx, id.org, record.ExecutionID(job))
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return false, err
		}
		var r record.Record
		if found.Sealed == nil || json.Unmarshal(found.Sealed.Body, &r) != nil {
			complete = false
		} else if pr.delivers(&r) {
			entry, err := ledger.Merge(pr.linkTo(&r, found.Sealed.Hash, reviews), r.Subject.Repo.Or(pr.Repo))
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
		if complete = complete && result.Sealed != nil; !errors.Is(result.Err, ledger.ErrConflict) && result.Err != nil {
			err = result.Err
		}
	}
	return complete, err
}

// candidates returns the jobs that name the pull request or its last commit.
func (m *Matcher) candidates(ctx context.Context, org string, pr PullRequest) (jobs []string, err error) {
	for _, lookup := range lookups(pr.URL, pr.Head) {
		ids, err := m.ledger.Accepted(ctx, org, lookup, maxMatches)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if job, ok := strings.CutPrefix(id, record.ExecutionID("")); ok && !slices.Contains(jobs, job) {
				jobs = append(jobs, job)
			}
		}
	}
	return jobs, nil
}

func (pr PullRequest) delivers(r *record.Record) bool {
	if url, ok := r.Delivery.PRURL.Get(); ok && ledger.ByPR(url) == ledger.ByPR(pr.URL) {
		return true
	}
	repo, ok := r.Subject.Repo.Get()
	return ok && ledger.ByRepo(repo) == ledger.ByRepo(pr.Repo) && record.Is(r.Subject.HeadCommit, pr.Head)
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
