package evidence

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/search"
	"github.com/countersign/countersign/shared/wire"
)

var errNoSearch = errors.New("the control plane is too old to search jobs; have it upgraded, or give no filter but --repo")

// List returns the newest jobs that meet the [search.Filters], at most limit. The match is made again on what was verified.
func (rd *Reader) List(ctx context.Context, filters map[string]string, limit int) ([]*Job, error) {
	now := time.Now()
	query, err := search.Parse(filters, now)
	if err != nil {
		return nil, err
	}
	jobIDs, coverage, err := rd.propose(ctx, withFixedPeriod(filters, now), limit)
	old := client.HasCode(err, wire.CodeNotFound)
	behind := err == nil && coverage.Through < coverage.Length
	// The chain's own lists need no index.
	if repo, plain := onlyRepo(filters); plain && (old || behind) {
		return rd.Search(ctx, client.Filter{Repo: repo}, limit)
	}
	if old {
		return nil, errNoSearch
	}
	if err != nil {
		return nil, err
	}
	found, err := rd.jobs(ctx, jobIDs)
	matches := query.Matcher()
	found = slices.DeleteFunc(found, func(s *Job) bool {
		entry := search.EntryOf(&s.Record)
		for _, merge := range s.History.Merges {
			entry.Merged(&merge)
		}
		if matches(&entry) {
			return false
		}
		err = errors.Join(err, notAskedFor(s))
		return true
	})
	if behind {
		const short = "the control plane has indexed %d of %d records, so newer jobs are missing; try again in a few minutes"
		err = errors.Join(err, Unproven{fmt.Errorf(short, coverage.Through, coverage.Length)})
	}
	return found, err
}

// propose follows the server's cursor until it has limit jobs, or there are no more.
func (rd *Reader) propose(ctx context.Context, filters map[string]string, limit int) (jobIDs []string, _ wire.Coverage, _ error) {
	var before int64
	var short wire.Coverage
	for {
		page, err := rd.api.Jobs(ctx, filters, before, limit-len(jobIDs))
		if err != nil {
			return nil, short, err
		}
		if page.Through < page.Length {
			short = page.Coverage
		}
		for _, stored := range page.Merges {
			id := peek(stored).JobID
			rd.listedMerges[id] = append(rd.listedMerges[id], stored)
		}
		for _, stored := range page.Records {
			if id := peek(stored).JobID; record.ValidID(id) && !slices.Contains(jobIDs, id) && len(jobIDs) < limit {
				jobIDs = append(jobIDs, id)
			}
		}
		if page.Next == nil || len(jobIDs) == limit {
			return jobIDs, short, nil
		}
		before = *page.Next
	}
}

// withFixedPeriod turns ages into times, so that every page and the check of the answer mean one period.
func withFixedPeriod(filters map[string]string, now time.Time) map[string]string {
	fixed := maps.Clone(filters)
	since, until, _ := search.Period(filters, now)
	for name, moment := range map[string]time.Time{"since": since, "until": until} {
		if filters[name] != "" {
			fixed[name] = moment.Format(time.RFC3339Nano)
		}
	}
	return fixed
}

// onlyRepo reports whether there is no filter but a repository, and returns its name in records.
func onlyRepo(filters map[string]string) (repo string, ok bool) {
	repo = filters["repo"]
	if repo == "" {
		return "", len(filters) == 0
	}
	if name, err := wire.ParseRepo(repo); err == nil {
		repo = name
	}
	return strings.TrimRight(repo, "/"), len(filters) == 1
}

func notAskedFor(s *Job) error {
	return client.WrongAnswerf("the server listed job %s, but its verified records don't match what was asked for", s.Record.JobID)
}
