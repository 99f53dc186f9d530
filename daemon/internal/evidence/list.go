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
	proposed, err := rd.propose(ctx, withFixedPeriod(filters, now), limit)
	old := client.HasCode(err, wire.CodeNotFound)
	behind := err == nil && proposed.Through < proposed.Length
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
	for _, stored := range proposed.verdicts {
		var v record.Verdict
		if err := rd.checkUnderPins(ctx, stored, record.VerVerdict, &v, &v.Header); err != nil {
			return nil, err
		}
		if v.FromGateFleet() {
			query = query.Judged(&v)
		}
	}
	found, err := rd.jobs(ctx, proposed.jobIDs)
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
		err = errors.Join(err, Unproven{fmt.Errorf(short, proposed.Through, proposed.Length)})
	}
	return found, err
}

// A proposal is what the server's search gave, not verified. Its coverage is set only if that fell short.
type proposal struct {
	jobIDs   []string
	verdicts [][]byte
	wire.Coverage
}

// propose follows the server's cursor until it has limit jobs, or there are no more.
func (rd *Reader) propose(ctx context.Context, filters map[string]string, limit int) (proposal, error) {
	var before int64
	var p proposal
	for {
		page, err := rd.api.Jobs(ctx, filters, before, limit-len(p.jobIDs))
		if err != nil {
			return p, err
		}
		if page.Through < page.Length {
			p.Coverage = page.Coverage
		}
		for _, stored := range page.Verdicts {
			p.verdicts = append(p.verdicts, stored)
		}
		for _, stored := range page.Merges {
			id := peek(stored).JobID
			rd.listedMerges[id] = append(rd.listedMerges[id], stored)
		}
		for _, stored := range page.Records {
			if id := peek(stored).JobID; record.ValidID(id) && !slices.Contains(p.jobIDs, id) && len(p.jobIDs) < limit {
				p.jobIDs = append(p.jobIDs, id)
			}
		}
		if page.Next == nil || len(p.jobIDs) == limit {
			return p, nil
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
